#include "core/base/text.h"

#include <vector>

#include <doctest/doctest.h>

#include "core/base/error.h"

namespace edl {

TEST_CASE("numbers are grouped by thousands") {
  CHECK(with_commas(999) == "999");
  CHECK(with_commas(-123456) == "-123,456");
  CHECK(counted(1, "record") == "1 record");
  CHECK(counted(1200, "minibatch") == "1,200 minibatches");
  CHECK(counted(2, "epoch") == "2 epochs");
  CHECK(byte_size(1'500'000) == "1.5 MB");
}

TEST_CASE("a near miss gets a suggestion, and any other word gets the choices") {
  const std::vector<std::string> keys = {"learning_rate", "momentum"};
  CHECK(suggestion("learning_rte", keys) == "did you mean `learning_rate`?");
  CHECK(suggestion("speed", keys) == "the choices are `learning_rate`, `momentum`");
}

TEST_CASE("control characters in users' text are escaped, and long text is cut") {
  CHECK(printable("a\x1b[2Jb\n") == "a\\x1b[2Jb\\n");
  CHECK(printable("aéé", 4) == "aé...");
}

TEST_CASE("a diagnostic marks its place in the line") {
  const Diagnostic typo{
      .message = "unknown key `rte`",
      .hint = "did you mean `rate`?",
      .place = Place{.file = "a.toml", .line = 14, .column = 1, .length = 3, .source = "rte = 1"}};
  CHECK(render(typo) ==
        "error: unknown key `rte`\n"
        "  --> a.toml:14:1\n"
        "   |\n"
        "14 | rte = 1\n"
        "   | ^^^\n"
        "hint: did you mean `rate`?\n");
}

}  // namespace edl
