#include "core/config/settings.h"

#include <doctest/doctest.h>

#include "tests/support/mistake.h"

namespace edl::config {
namespace {

std::string pairs_of(const std::string& text) {
  return to_inline_toml(parse_pairs(Node::of_string(text)));
}

std::string after_setting(std::string_view toml, std::string_view setting) {
  Node table = parse_toml(toml, "job.toml");
  apply_setting(table, setting, "--set", "/here");
  return to_inline_toml(table);
}

}  // namespace

TEST_CASE("pairs split at semicolons and commas outside quotes and brackets") {
  CHECK(pairs_of(R"(hidden=[256,128];dtype="a;b", act = relu ;)") ==
        R"({hidden = [256, 128], dtype = "a;b", act = "relu"})");
  CHECK(pairs_of("") == "{}");
}

TEST_CASE("the words of a list in a pair need no quotes") {
  CHECK(pairs_of(R"(query=[user, past items,"a,b"];item=[film])") ==
        R"({query = ["user", "past items", "a,b"], item = ["film"]})");
}

TEST_CASE("a pair without a value, or given twice, is refused") {
  CHECK(test::contains(test::mistake_in([] { pairs_of("hidden=256,128"); }), "`128` is not"));
  CHECK(test::contains(test::mistake_in([] { pairs_of("a=1;a=2"); }), "`a` is given twice"));
}

TEST_CASE("a setting replaces one key, and makes the tables above it") {
  CHECK(after_setting("[a]\nb = 1\nc = 2", "a.b=x=y") == R"({a = {b = "x=y", c = 2}})");
  CHECK(after_setting("", R"(data.label_map."<=50K."=low)") ==
        R"({data = {label_map = {"<=50K." = "low"}}})");
}

TEST_CASE("setting one param keeps the others of a string of pairs") {
  CHECK(after_setting("params = 'a=1;b=2'", "params.b=3") == "{params = {a = 1, b = 3}}");
}

TEST_CASE("a setting without a key or a value is refused") {
  for (const char* setting : {"epochs", "=3", "a..b=1", "a b=1", "#=1", "[a]=1"}) {
    CHECK(test::contains(test::mistake_in([&] { after_setting("", setting); }), "key=value"));
  }
}

}  // namespace edl::config
