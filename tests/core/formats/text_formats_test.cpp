#include <algorithm>
#include <array>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "core/base/random.h"
#include "core/formats/csv_rows.h"
#include "core/schema/limits.h"
#include "tests/data_files/reading.h"
#include "tests/data_files/writers.h"
#include "tests/support/mistake.h"

namespace edl::test {
namespace {

using Records = std::vector<ReadRecord>;

std::string refusal_of(std::string_view bytes, const ReaderOptions& options = {}) {
  return mistake_in([&] { read_records(bytes, options); });
}

void check_at_every_boundary(const std::string& text, ReaderOptions options,
                             const Records& expected) {
  for (options.chunk_bytes = 1; options.chunk_bytes <= text.size() + 1; ++options.chunk_bytes) {
    INFO("in chunks of ", options.chunk_bytes, ": ", text);
    REQUIRE(read_records(text, options) == expected);
  }
}

std::string random_text(RandomKey key, std::string_view letters, size_t longest) {
  std::string text;
  for (size_t left = key.below(0, longest + 1); left > 0; --left) {
    text += letters[key.below(left, letters.size())];
  }
  return text;
}

std::string csv_quoted(std::string_view field) {
  std::string quoted = "\"";
  for (const char letter : field) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

constexpr std::array<std::string_view, 3> line_ends = {"\n", "\r\n", "\r"};

}  // namespace

TEST_CASE("padding is trimmed wherever it lies in a long line") {
  for (const char delimiter : {',', '\t'}) {
    for (const char padding : {' ', '\t', '\0'}) {
      for (size_t before = 1; before < 100 && padding != delimiter; ++before) {
        const std::string first(before, 'a');
        const std::string second(100 - before, 'b');
        for (const size_t at : {size_t{0}, before, before + 1, size_t{101}}) {
          const std::string line =
              fmt::format("{}{}{}", first, delimiter, second).insert(at, 1, padding);
          RowSplitter rows(line, {.delimiter = delimiter});
          REQUIRE(rows.next());
          REQUIRE(std::ranges::equal(rows.fields(), std::array{first, second}));
        }
      }
    }
  }
}

TEST_CASE("numbers are read in their usual spellings, and nothing else is") {
  CHECK(parse_number("+1.5e2") == 150);
  CHECK(parse_number("-.5") == -0.5F);
  CHECK(parse_number("3504.") == 3504);
  for (int whole = 0; whole < 10100; whole += 7)
    CHECK(parse_number(std::to_string(whole)) == whole);
  for (int byte = 0; byte < 256; ++byte) {
    const bool may_follow = is_digit(static_cast<char>(byte)) || byte == '.';
    for (const std::string start : {"1", "12", "123"})
      CHECK(parse_number(start + static_cast<char>(byte)).has_value() == may_follow);
  }
  CHECK(parse_number("1e-60") == 0);
  CHECK(parse_number("1e-400") == 0);
  CHECK_FALSE(parse_number("1e400"));
  CHECK(parse_number("12345678901234567890") == 12345678901234567890.0F);
  CHECK(parse_number("1.234,5", {.decimal = ',', .allows_thousands_marks = true}) == 1234.5F);
  CHECK(parse_number("1,234,567", {.allows_thousands_marks = true}) == 1234567);
  for (const char* word :
       {"", "-", "1e", "0x10", "inf", "nan", "1e60", "--1", "1 2", "1,234", "."}) {
    CHECK_MESSAGE(!parse_number(word), word);
  }
  CHECK_FALSE(parse_number("1,23", {.allows_thousands_marks = true}));
  CHECK_FALSE(parse_number("1.5", {.decimal = ',', .allows_thousands_marks = true}));
}

TEST_CASE("a category has one id however its number or accents are written") {
  CHECK(category_id("12.00") == category_id("12"));
  CHECK(category_id("+1") == category_id("1"));
  CHECK(category_id("e\u0301") == category_id("\u00E9"));
  CHECK(category_id("007") != category_id("7"));
  CHECK(category_id("100") != category_id("1"));
  CHECK(category_id("v1.0") != category_id("v1"));
}

TEST_CASE("columns match in any case and spacing, and sort by the numbers in their names") {
  CHECK(normalized_column_name(" Body  Mass ") == "body_mass");
  CHECK(normalized_column_name("GRÖSSE") == normalized_column_name("Größe"));
  CHECK(natural_less("c2", "c10"));
  CHECK(natural_less("c02", "c2") != natural_less("c2", "c02"));
}

TEST_CASE("a table is read alike in each way that people save it") {
  const Records expected = {{{"name", "Zoé"}, {"size", "1"}, {"label", "a"}},
                            {{"name", "b"}, {"size", "2"}, {"label", "b"}},
                            {{"name", "c"}, {"size", "3"}, {"label", "a"}}};
  const std::string plain = "name,size,label\nZoé,1,a\nb,2,b\nc,3,a\n";
  for (const std::string& text : std::vector<std::string>{
           plain, "\xEF\xBB\xBF" + plain, "name;size;label\r\nZoé;1;a\r\nb;2;b\r\nc;3;a",
           "name\tsize\tlabel\rZoé\t1\ta\rb\t2\tb\rc\t3\ta\r",
           "name|size|label\nZoé|1|a\nb|2|b\nc|3|a\n",
           "name  size label\n Zoé   1\t\"a\"\nb 2 b  \nc 3 a\n",
           " Name , \"SIZE\" ,Label\n\"Zoé\", 1 , a\n\n,,\n  \nb,2,b\nc,3,a\n,,\n",
           "sep=;\nname;size;label\nZoé;1;a\nb;2;b\nc;3;a\n", "Sizes, in March\n\n" + plain,
           "Sizes,,\nExported,2024-01-02,\n,,\n" + plain,
           "# made by a script\nname,size,label\nZoé,1,a\n# a remark\nb,2,b\nc,3,a\n",
           "# name,size,label\nZoé,1,a\nb,2,b\nc,3,a\n",
           "label,size,name\na,1,Zoé,\nb,2,b,\na,3,c,\n",
           "name,size,label\nZoé,1,a\nname,size,label\nb,2,b\nc,3,a\n",
           utf16_of("name\tsize\tlabel\r\nZo\xE9\t1\ta\r\nb\t2\tb\r\nc\t3\ta\r\n"),
           gzipped(plain.substr(0, 20)) + gzipped(plain.substr(20)), zstd_compressed(plain)}) {
    INFO(text);
    CHECK(read_records(text, {.label = "label"}) == expected);
  }
}

TEST_CASE("a table with no header gets the job's names, or positions") {
  const std::string text = "|a title\n1, x, yes\n2, y, no\n3, x, no\n";
  CHECK(read_records(text)[0] ==
        ReadRecord{{"column_0", "1"}, {"column_1", "x"}, {"column_2", "yes"}});
  CHECK(read_records(text, {.columns = {"x", "y", "z"}}).size() == 3);
  CHECK(read_records("1,x\n", {.label = "b", .training_header = {"a", "b", "c"}})[0] ==
        ReadRecord{{"a", "1"}, {"c", "x"}});
  CHECK(
      contains(refusal_of(text, {.columns = {"x"}}), "has 3 columns, and `data.columns` names 1"));
}

TEST_CASE("the job's names replace a header, unless the header has them in its own order") {
  const ReaderOptions options{.columns = {"size", "label"}};
  const ReadRecord expected = {{"size", "1"}, {"label", "a"}};
  CHECK(read_records("cm,label\n1,a\n", options) == Records{expected});
  CHECK(read_records("label,size\na,1\n", options) == Records{expected});
}

TEST_CASE("a record that starts with # is no comment") {
  CHECK(read_records("x,label\n#N/A,a\n2,b\n").size() == 2);
}

TEST_CASE("a long row is split at every delimiter, however they are spaced") {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const std::string line =
        random_text(RandomKey(seed), seed % 2 == 0 ? "a," : "abcdef,", 130) + "z";
    RowSplitter rows(line, {});
    REQUIRE(rows.next());
    std::string joined;
    for (const std::string_view field : rows.fields()) joined.append(field).append(",");
    CHECK(joined == line + ",");
    CHECK(std::ssize(rows.fields()) == std::ranges::count(joined, ','));
  }
}

TEST_CASE("R's row names get a column of their own") {
  CHECK(read_records("\"x\" \"label\"\n\"1\" 5 a\n\"2\" 6 b\n")[1] ==
        ReadRecord{{"column_0", "2"}, {"x", "6"}, {"label", "b"}});
}

TEST_CASE("an ambiguous table is refused with the key that settles it") {
  CHECK(contains(refusal_of("x;label\n1,234;a\n2,500;b\n"), "`data.decimal`"));
  CHECK(contains(refusal_of("x;y;label\n1,5;2.5;a\n"), "`data.decimal`"));
  CHECK(contains(refusal_of("total,17,4\n1,2,3\n4,5,6\n"), "`data.header`"));
  CHECK(read_records("x;label\n1,234;a\n2,500;b\n", {.text = {.decimal = ","}}).size() == 2);
}

TEST_CASE("a bad row is named by its line, and the rows after it are read") {
  const Records records =
      read_records("a,label\n\"x\ny\",1\n2\n\"5\" tall,3\n4,5,6\n\"open,7\n8,9\n");
  REQUIRE(records.size() == 6);
  CHECK(records[1].at("bad") == "4: the row has 1 field, and the table has 2 columns");
  CHECK(records[2].at("bad").starts_with("5: a quote"));
  CHECK(records[3].at("bad").starts_with("6: the row has 3 fields"));
  CHECK(records[4].at("bad").starts_with("7: a quote"));
  CHECK(records[5].at("label") == "9");
}

TEST_CASE("any quoted table gives its fields back, wherever a chunk ends") {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    const RandomKey key(seed);
    const char delimiter = ",;\t| "[seed % 5];
    std::string text = fmt::format("a{}label\n", delimiter);
    Records expected;
    for (uint64_t row = 0; row < 5; ++row) {
      const std::string field = random_text(key.with(row), "ab,;\t| \"\r\n#", 8);
      expected.push_back({{"a", field}, {"label", std::to_string(row)}});
      text +=
          fmt::format("{}{}{}{}", csv_quoted(field), delimiter, row, line_ends[key.below(row, 3)]);
    }
    check_at_every_boundary(text, {.text = {.delimiter = {delimiter}}, .label = "label"}, expected);
  }
}

TEST_CASE("any text at all gives the same records and line numbers, wherever a chunk ends") {
  for (uint64_t seed = 0; seed < 90; ++seed) {
    const std::array<std::string_view, 3> formats = {"csv", "jsonl", "libsvm"};
    const std::array<std::string_view, 3> starts = {"a,b\n", "{\"a\": 1}\r\n", "1 2:3\r\n"};
    const std::array<std::string_view, 3> letters = {"x,,\"\"\r\n ", "{}{}\r\n ", "12: \r\n#"};
    const std::string text =
        std::string(starts[seed % 3]) + random_text(RandomKey(seed), letters[seed % 3], 60);
    const ReaderOptions options{.format = std::string(formats[seed % 3]),
                                .text = {.delimiter = ",", .header = true, .skip_rows = 0}};
    check_at_every_boundary(text, options, read_records(text, options));
  }
}

TEST_CASE("UTF-16 is read across the pieces that it is converted in") {
  std::string text = utf16_of("ab,label\n");
  const std::string row = std::string("\x3D\xD8\x00\xDE", 4) + utf16_of("x,1\n").substr(2);
  for (int i = 0; i < 20'000; ++i) text += row;
  const Records records = read_records(text);
  CHECK(records == Records(20'000, {{"ab", "\U0001F600x"}, {"label", "1"}}));
}

TEST_CASE("a stated encoding is used, and a wrong one is named") {
  CHECK(read_records("a,b\n\xE0,1\n", {.text = {.encoding = "cp1251"}})[0].at("a") == "а");
  CHECK(contains(refusal_of("a,b\n\xE0,1\n", {.text = {.encoding = "ascii"}}),
                 "not ascii text\n  --> file:2\n"));
  CHECK(contains(refusal_of("a,b\n", {.text = {.encoding = "utf-9"}}), "`utf-9` is unknown"));
}

TEST_CASE("a byte order mark overrules the stated encoding") {
  const ReaderOptions options{.text = {.encoding = "cp1251"}};
  CHECK(read_records("\uFEFFa,b\né,1\n", options)[0].at("a") == "é");
  CHECK(read_records(utf16_of("a,b\n\xE9,1\n"), options)[0].at("a") == "é");
}

TEST_CASE("bytes that are not in the encoding are refused with their line and the key") {
  const auto check_refused = [](const std::string& bytes, int line) {
    const std::string error = refusal_of(bytes, {.chunk_bytes = 1000});
    CHECK_MESSAGE(contains(error, fmt::format("file:{}\n", line)), error);
    CHECK(contains(error, "`data.encoding`"));
  };
  std::string rows = "a,label\r\n";
  for (int i = 0; i < 20'000; ++i) rows += "x,1\r\n";
  check_refused(rows + "\xE4\xE0,1\n", 20'002);
  check_refused("\xE4,label\n1,2\n", 1);
  check_refused("{\"a\": 1}\n{\"a\": \"\xE4\xE0\"}\n", 2);
  check_refused("1 2:3\n\xE4 2:3\n", 2);
  check_refused(utf16_of(rows) + "\xDC\xDC" + utf16_of(",1\n").substr(2), 20'002);
  check_refused(utf16_of(rows).substr(2), 1);
}

TEST_CASE("JSON Lines keeps numbers as written, and flattens objects and arrays") {
  const Records records = read_records(
      R"({"id": 123456789012345678901, "u": {"age": 1.50, "on": true}, "t": [["a"], 2], "n": NaN})"
      "\n\n[1]\n{\"a\": }\n");
  CHECK(records[0] == ReadRecord{{"id", "123456789012345678901"},
                                 {"u.age", "1.50"},
                                 {"u.on", "true"},
                                 {"t", "a+2"},
                                 {"n", "NaN"}});
  CHECK(records[1].at("bad") == "3: the line is not a JSON object");
  CHECK(records[2].at("bad").starts_with("4: the line is not JSON at byte 7"));
  CHECK(contains(refusal_of("[\n{\n\"a\": 1\n}\n]\n"), "one JSON document"));
}

TEST_CASE("JSON Lines takes escapes, and the words that Python writes for what is no number") {
  const Records records =
      read_records(R"({"\u00e9": "a\"\ud83d\ude00", "x": [NaN, -Infinity, Infinity, -0, 1E+2]})");
  CHECK(records == Records{{{"é", "a\"😀"}, {"x", "NaN+-Infinity+Infinity+-0+1E+2"}}});
}

TEST_CASE("libsvm keeps all 64 bits of an index") {
  const Records records = read_records(
      "+1 qid:3 16777217:1 18446744073709551615:-.5 # x\n"
      "-1 2:1\n0 2:1\n0 18446744073709551616:1\n");
  CHECK(records[0] ==
        ReadRecord{{"label", "+1"}, {"features", "16777217:1+18446744073709551615:-0.5"}});
  CHECK(records[3].at("bad") == "4: `18446744073709551616:1` is not INDEX:VALUE");
}

TEST_CASE("text past a limit is refused by the limit's name") {
  CHECK(contains(refusal_of(std::string(max_line_bytes + 9, 'x')), "limit of 16 MiB"));
  CHECK(contains(refusal_of(std::string(max_columns + 9, ',') + "x\n"), "100,000 columns"));
  const std::string nested = "{\"a\":" + std::string(100'000, '[') + "\n";
  CHECK(contains(read_records(nested)[0].at("bad"), "nested deeper than the limit of 32"));
}

TEST_CASE("a file of another kind is named for what it is") {
  CHECK(contains(refusal_of("PK\x03\x04 and so on"), "a zip archive"));
  CHECK(contains(refusal_of(std::string(100, '\x02')), "not text"));
  CHECK(contains(refusal_of(gzipped("a,b\n1,2\n").substr(0, 20)),
                 "gzip data is damaged or truncated"));
}

}  // namespace edl::test
