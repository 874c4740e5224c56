#include "core/config/node.h"

#include <doctest/doctest.h>

#include "tests/support/mistake.h"

namespace edl::config {
namespace {

using test::contains;

std::string parse_mistake(const std::string& text) {
  return test::mistake_in([&] { parse_toml(text, "job.toml"); });
}

std::string repeated(std::string_view part, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += part;
  return text;
}

std::string as_utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : u"\uFEFF" + std::u16string(text)) {
    const auto high = static_cast<char>(unit >> 8);
    const auto low = static_cast<char>(unit & 0xFF);
    bytes += big_endian ? std::string{high, low} : std::string{low, high};
  }
  return bytes;
}

}  // namespace

TEST_CASE("entries keep the order in which they were written, and their places") {
  const Node table = parse_toml("zebra = 1\n[b]\n  apple = \"x\"\n", "job.toml", "/jobs");

  CHECK(table.children.at(0).name == "zebra");
  const Node* apple = find_dotted(table, "b.apple");
  REQUIRE(apple != nullptr);
  CHECK(apple->folder == "/jobs");
  CHECK(contains(render({.place = apple->name_place}), "job.toml:3:3"));
  CHECK(contains(render({.place = apple->place}), "3 |   apple = \"x\"\n  |           ^^^\n"));
}

TEST_CASE("a byte order mark, other line ends and UTF-16 change nothing") {
  const std::string plain = to_toml(parse_toml("a = \"é€😀\"\nb = 2\n", "f"));

  CHECK(to_toml(parse_toml("\xEF\xBB\xBF"
                           "a = \"é€😀\"\r\nb = 2\r\n",
                           "f")) == plain);
  CHECK(to_toml(parse_toml("a = \"é€😀\"\rb = 2\r", "f")) == plain);
  CHECK(to_toml(parse_toml(as_utf16(u"a = \"é€😀\"\r\nb = 2", false), "f")) == plain);
  CHECK(to_toml(parse_toml(as_utf16(u"a = \"é€😀\"\nb = 2", true), "f")) == plain);
}

TEST_CASE("what is written parses to the same values") {
  const std::string text = R"(top = [1, 2.0, 1e-07, 1e+300, "q\"\\\n\u0001", [true], {a = {}}]
"odd key" = -9223372036854775808

[empty]

[outer.">50K."]
x = 0.1
)";

  CHECK(to_toml(parse_toml(text, "f")) == text);
}

TEST_CASE("a number and a date keep their spelling") {
  const Node table = parse_toml("\"é\" = 1.50\nday = 2024-01-31\n", "f");

  CHECK(table.children.at(0).text == "1.50");
  CHECK(table.children.at(1).text == "2024-01-31");
}

TEST_CASE("a syntax error shows its line and a hint") {
  const std::string error = parse_mistake("[model]\ndef = mlp\n");

  CHECK(contains(error, "job.toml:2:"));
  CHECK(contains(error, "def = mlp"));
  CHECK(contains(error, "quotes"));
  CHECK(contains(parse_mistake("a = 1\na = 2\n"), "once"));
  CHECK(contains(parse_mistake("a\u00A0= 1\n"), "no-break"));
  CHECK(contains(parse_mistake("a =\u00A01\n"), "no-break"));
  CHECK(contains(parse_mistake("```toml\na = 1\n```\n"), "code fence"));
  CHECK(contains(parse_mistake("a = \"C:\\data\"\n"), "backslash"));
  CHECK(contains(parse_mistake("\na = \"caf\xE9 au lait\"\n"), "UTF-8 text\n  --> job.toml:2\n"));
}

TEST_CASE("letters of any script outside quotes are a syntax error, and are fine inside") {
  for (char16_t letter = 0xA0; letter < 0xD800; letter += letter < 0x3100 ? 1 : 97) {
    const auto with = [letter](std::u16string text) {
      text[text.find(u'?')] = letter;
      return parse_mistake(as_utf16(text, false));
    };
    const bool as_expected =
        contains(with(u"a? = 1"), "invalid TOML") && contains(with(u"a = ?"), "invalid TOML") &&
        contains(with(u"a = 1?"), "invalid TOML") && with(u"a = \"\"\"?\"\"\"") == "no error";
    if (!as_expected) FAIL("letter ", static_cast<int>(letter));
  }
}

TEST_CASE("deep nesting and huge files are refused") {
  CHECK(contains(parse_mistake("a = " + repeated("[", 100'000)), "nest at most"));
  CHECK(contains(parse_mistake(repeated("a.", 100'000) + "a = 1"), "nest at most"));
  CHECK(contains(parse_mistake("[" + repeated("\"a\".", 100'000) + "a]"), "nest at most"));
  CHECK(contains(parse_mistake(repeated("# comment\n", 110'000)), "too large"));
}

TEST_CASE("brackets and dots in strings, comments and numbers do not count as nesting") {
  const std::string noise = repeated("[.", 100);

  CHECK(parse_mistake("a = '" + noise + "' # " + noise + "\nb = \"\"\"\n\\\"" + noise +
                      "\"\"\"\"\nc = [" + repeated("0.5, ", 100) + "]") == "no error");
}

TEST_CASE("a value is TOML, or else a bare string") {
  CHECK(parse_value("12").integer == 12);
  CHECK(parse_value("[1, 2]").children.size() == 2);
  CHECK(parse_value("\"12\"").kind == Node::Kind::string);
  for (const char* bare : {"async", "", "a b", "1,2", "1,", "007", "1 # x", "1]\nw = [2", "[a"}) {
    CHECK(parse_value(bare).kind == Node::Kind::string);
    CHECK(parse_value(bare).text == bare);
  }
}

TEST_CASE("a diagnostic is placed at its key, or else at the table that would hold it") {
  const Node table = parse_toml("[data]\nlabel = 1\n", "job.toml");
  const auto located = [&](const char* key) {
    Diagnostic diagnostic{.key = key};
    locate_key(table, diagnostic);
    return diagnostic.place.value_or(Place{}).line;
  };

  CHECK(located("data.label") == 2);
  CHECK(located("data.task") == 1);
  CHECK(located("train.epochs") == 0);
}

}  // namespace edl::config
