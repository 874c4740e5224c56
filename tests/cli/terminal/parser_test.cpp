#include "cli/terminal/parser.h"

#include <array>

#include <doctest/doctest.h>

#include "tests/support/mistake.h"

namespace edl {
namespace {

struct PackCommand final : Command {
  std::vector<std::string> files;
  std::vector<std::string> tags;
  std::string output;
  std::optional<int64_t> level;
  bool fast = false;

  std::vector<Argument> arguments() override {
    return {{"FILE", &files, "What to pack.", true},
            {"--tag TAG", &tags, "A tag."},
            {"--output FILE", &output, "Where to."},
            {"--level N", &level, "How hard."},
            {"--fast", &fast, "Hurry."}};
  }

  int run(Console& /*console*/) override { return exit_done; }
};

Invocation parse_words(const std::vector<std::string>& words) {
  static constexpr std::array<CommandRow, 2> table = {
      {{"box", "Handle boxes.", "edl box pack a"},
       {"box pack", "Fill a box.", "edl box pack a b",
        []() -> std::unique_ptr<Command> { return std::make_unique<PackCommand>(); }}}};
  return parse_command_line(table, words);
}

bool is_refused_with(const std::vector<std::string>& words, std::string_view part) {
  const std::string error = test::mistake_in([&] { parse_words(words); });
  if (!test::contains(error, part)) MESSAGE(error);
  return test::contains(error, part);
}

}  // namespace

TEST_CASE("arguments reach their fields, in any order") {
  const Invocation invocation = parse_words({"--json", "box", "pack", "--tag", "[x,y]", "a", "box",
                                             "--tag=z", "--level", "010", "--fast", "-q"});

  const auto& pack = dynamic_cast<const PackCommand&>(*invocation.command);
  CHECK(pack.files == std::vector<std::string>{"a", "box"});
  CHECK(pack.tags == std::vector<std::string>{"[x,y]", "z"});
  CHECK(pack.level == 10);
  CHECK(pack.fast);
  CHECK(invocation.console.json);
  CHECK(invocation.console.quiet);
}

TEST_CASE("a command's help has its options and its example") {
  for (const Invocation& help :
       {parse_words({"box", "pack", "--help"}), parse_words({"help", "box", "pack"})}) {
    CHECK(test::contains(help.text, "--level N"));
    CHECK(test::contains(help.text, "edl box pack a b"));
  }
}

TEST_CASE("a misspelt command or option gets a suggestion") {
  CHECK(is_refused_with({"bx"}, "did you mean `box`?"));
  CHECK(is_refused_with({"box", "pak", "a"}, "did you mean `pack`?"));
  CHECK(is_refused_with({"box", "pack", "a", "--levl=3"}, "did you mean `--level`?"));
  CHECK(is_refused_with({"box"}, "the choices are `pack`"));
}

TEST_CASE("missing, empty and ill-formed values are refused") {
  CHECK(is_refused_with({"box", "pack"}, "FILE is required"));
  CHECK(is_refused_with({"box", "pack", "a", "--level", "2x"}, "must be a whole number"));
  CHECK(is_refused_with({"box", "pack", "a", "--output", ""}, "`--output` is empty"));
  CHECK(is_refused_with({"box", "pack", "a", "--output"}, "`--output` needs a value"));
  CHECK(is_refused_with({"box", "pack", "a", "--output", "--fast"}, "`--output` needs a value"));
}

}  // namespace edl
