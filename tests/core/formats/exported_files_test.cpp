// Text and records as databases, Spark, spreadsheets and other learners write them.
#include <doctest/doctest.h>
#include <fmt/core.h>

#include "core/base/random.h"
#include "core/formats/column_names.h"
#include "tests/data_files/reading.h"
#include "tests/data_files/writers.h"
#include "tests/support/mistake.h"

namespace edl::test {
namespace {

using Values = std::vector<std::string>;

/// The records, which must not depend on where chunks end.
std::vector<ReadRecord> records_in(const std::string& text, ReaderOptions options) {
  std::vector<ReadRecord> records = read_records(text, options);
  for (options.chunk_bytes = 1; options.chunk_bytes <= text.size(); ++options.chunk_bytes) {
    INFO("in chunks of ", options.chunk_bytes, ": ", text);
    REQUIRE(read_records(text, options) == records);
  }
  return records;
}

Values values_in(const std::string& text, const std::string& column,
                 const ReaderOptions& options = {}) {
  Values values;
  for (const ReadRecord& record : records_in(text, options)) {
    values.push_back(record.contains("bad") ? record.at("bad") : record.at(column));
  }
  return values;
}

std::string refusal_to_read(std::string_view bytes, const ReaderOptions& options = {}) {
  return mistake_in([&] { read_records(bytes, options); });
}

}  // namespace

TEST_CASE("between tabs or pipes, a quote that would join or break whole rows is text") {
  CHECK(values_in("a\tx\n\"Best lamp\t1\ndesk\t2\n27\"\t3\n\"Big\" desk\t4\n\"last\t5\n", "a") ==
        Values{"\"Best lamp", "desk", "27\"", "\"Big\" desk", "\"last"});
  CHECK(values_in("x|a\n1|\"one\n2|two\"\n3|c\n", "a") == Values{"\"one", "two\"", "c"});
}

TEST_CASE("a stray quote far below the top of a table with tabs joins no rows") {
  std::string text = "a\tx\n";
  for (int row = 0; row < 20'000; ++row) text += "desk\t1\n";
  CHECK(read_records(text + "\"Best\t1\ndesk\t2\n27\"\t3\n").size() == 20'003);
}

TEST_CASE("between tabs, quotes that a field needs still count") {
  CHECK(values_in("x\ta\n1\t\"two\nlines\"\n2\t\"b\"\n3\tc\n", "a") ==
        Values{"two\nlines", "b", "c"});
  CHECK(values_in("x\ta\n1\t\"a\tb\"\n2\t\"c\nd\te\"\n", "a") == Values{"a\tb", "c\nd\te"});
}

TEST_CASE("the job may name another quote, or none") {
  CHECK(values_in("a,x\n'b, ''c''',1\n\"d,2\n", "a", {.text = {.quote = "'"}}) ==
        Values{"b, 'c'", "\"d"});
  CHECK(values_in("a,x\n\"b,1\nc\",2\n", "a", {.text = {.quote = ""}}) == Values{"\"b", "c\""});
}

TEST_CASE("Spark's and MySQL's backslashes are escapes, and those of a Windows path are not") {
  CHECK(values_in("a,x\n\"27\\\" screen\",1\n\"say \\\"hi\\\"\",2\ndir\\,3\n\"a,\\\\\",4\n", "a") ==
        Values{"27\" screen", "say \"hi\"", "dir\\", "a,\\"});
  CHECK(values_in("a\\\tb\t1\ntwo\\\nlines\t2\n\\N\t3\nc\\\\\t4\n", "column_0") ==
        Values{"a\tb", "two\nlines", "\\N", "c\\"});
  CHECK(values_in("a,x\n\"C:\\dir\\\",1\n\\\\host\\,2\n", "a") ==
        Values{"C:\\dir\\", "\\\\host\\"});
  CHECK(values_in("a,x\nb^,c,1\n", "a", {.text = {.escape = "^"}}) == Values{"b,c"});
}

TEST_CASE("an escape that the top of a file does not show is refused by the key that reads it") {
  DataFolder folder;
  std::string text = "a,label\n";
  for (int row = 0; row < 20'000; ++row) text += fmt::format("desk,{}\n", row % 2);
  folder.write("late.csv", text + "\"27\\\" screen\",1\n");
  CHECK(contains(mistake_in([&] { folder.prepare("train = 'late.csv'"); }), "`data.escape`"));
  CHECK(folder.prepare("train = 'late.csv'\nescape = '\\'").train.records == 20'001);
}

TEST_CASE("Hive's delimiters part fields and the items of arrays") {
  const std::string text = "0\x01x, y\x01p\x02q\n1\x01z, w\x01r\x02s\x02t\n";
  CHECK(values_in(text, "column_1") == Values{"x, y", "z, w"});
  CHECK(values_in(text, "column_2", {.text = {.delimiter = "\x01"}}) == Values{"p+q", "r+s+t"});
}

TEST_CASE("the separator of a column of lists is not taken for the table's delimiter") {
  for (const auto& [delimiter, list] :
       {std::pair{',', "1|2|3|4|5|6"}, std::pair{',', "1;2;3;4;5;6"},
        std::pair{'\t', "1,2,3,4,5,6"}}) {
    std::string text = fmt::format("item{0}past{0}label\n", delimiter);
    for (int row = 0; row < 10'000; ++row) text += fmt::format("a{0}{1}{0}1\n", delimiter, list);
    const std::vector<ReadRecord> records = read_records(text, {});
    REQUIRE(records.size() == 10'000);
    CHECK(records.back().at("past") == list);
  }
}

TEST_CASE("joined files may each bring a header and a byte order mark") {
  const std::string mark = "\uFEFF";
  CHECK(values_in(mark + "a,b\nx,y\n" + mark + "a,b\r\nz,w\r\n\"a\",\"b\"\n\"v\",\"u\"\n", "a") ==
        Values{"x", "z", "v"});
  CHECK(values_in(mark + "{\"a\": 1}\n" + mark + "{\"a\": 2}\n", "a") == Values{"1", "2"});
  CHECK(contains(refusal_to_read("a,b\n1,2\n3,4\nb,a\n5,6\n"), "in another order\n  --> file:4"));
}

TEST_CASE("years above other numbers name their columns, and years above years are a record") {
  CHECK(values_in("country,2019,2020\na,1,2\nb,3,4\n", "2020") == Values{"2", "4"});
  CHECK(values_in("country,size,2021,2020\na,5,1,2\nb,6,3,4\n", "2020") == Values{"2", "4"});
  CHECK(values_in("country,2020\na,1.5\nb,3\n", "2020") == Values{"1.5", "3"});
  CHECK(values_in("a,1990,2020\nb,1985,2001\nc,1999,2003\n", "column_1").size() == 3);
}

TEST_CASE("a last row of totals is no record, unless its numbers are no sums") {
  const std::string rows = "shop,n,sales\na,2,1.5\nb,8,2\nc,7,3\n";
  for (const char* last : {"Total,17,6.5\n", "\n\"Grand Total:\",,$6.50\n,,\n", "SUM,17,2.2"}) {
    CHECK(values_in(rows + last, "shop") == Values{"a", "b", "c"});
  }
  CHECK(values_in(rows + "Total,9,4\n", "shop").size() == 4);
  CHECK(values_in(rows + "Total,17,6.5\nd,1,1\n", "shop").size() == 5);
}

TEST_CASE("the summary counts the totals rows of all files, however long they are") {
  DataFolder folder;
  std::string text = "shop,n,label\n";
  for (int row = 0; row < 5'000; ++row) text += fmt::format("s{},3,{}\n", row % 7, row % 2);
  folder.write("set/1.csv", text);
  folder.write("set/2.csv", text + "Total,15000,2500\n");
  const PreparedData data = folder.prepare("train = 'set'").train;
  CHECK(data.records == 10'000);
  CHECK(contains(data.summary, "1 totals row left out"));
}

TEST_CASE("a row of only missing values is a record to predict on, unless it ends the file") {
  const std::string text = "x,z\n,\n1,2\n\n\"\",\n3,4\n,\n,\n";
  CHECK(values_in(text, "x", {.for_prediction = true}) == Values{"", "1", "", "3"});
  CHECK(values_in(text, "x") == Values{"1", "3"});
  CHECK(values_in("x\n1\n\n\"\"\n2\n\n", "x", {.for_prediction = true}) ==
        Values{"1", "", "", "2"});
}

TEST_CASE(
    "any text with quotes, escapes and empty rows gives the same records wherever a chunk ends") {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const RandomKey key(seed);
    std::string text = "a\tb\n1\t2\n3\t4\n";
    for (uint64_t i = 0; i < 30; ++i) text += "x\t\t\"\"\\\r\n\n"[key.below(i, 9)];
    const ReaderOptions options{.text = {.delimiter = "\t",
                                         .escape = seed % 2 == 0 ? "\\" : "",
                                         .header = true,
                                         .skip_rows = 0},
                                .for_prediction = seed % 3 == 0};
    CHECK(records_in(text, options).size() >= 2);
  }
}

TEST_CASE("names that differ only by case match exactly first") {
  const Values trained = {"T", "t_1", "y"};
  CHECK(read_records("T,t,y\n1,2,3\n")[0] == ReadRecord{{"t", "1"}, {"t_1", "2"}, {"y", "3"}});
  CHECK(read_records("Y,t,T\n3,2,1\n", {.training_header = trained})[0] ==
        ReadRecord{{"t", "1"}, {"t_1", "2"}, {"y", "3"}});
  CHECK(read_records("y,t\n3,2\n", {.training_header = trained})[0].contains("t_1"));
  CHECK(resolve_column("t", trained) == "t_1");
  CHECK(resolve_column("T", trained) == "t");
  CHECK(resolve_column("x", {"a", "x_1"}) == "x");
}

TEST_CASE("zlib is undone, and a file that only starts as zlib does is read as it is") {
  const std::string records = tfrecord_file({bytes_feature("a", {"b"})});
  CHECK(read_records(zlib_compressed(records)) == read_records(records));
  CHECK(values_in("x^2,y\n4,2\n", "x^2") == Values{"4"});
  std::string long_record;
  for (size_t size = 300; !long_record.starts_with("\x78\x01"); ++size) {
    long_record = tfrecord_file({bytes_feature("a", {std::string(size, 'b')})});
  }
  CHECK(read_records(long_record).at(0).contains("a"));
}

TEST_CASE("a zstd frame may have a long window") {
  using namespace std::string_literals;
  // The magic number, a header with a window of 2^30 bytes, and one stored block of 4 bytes.
  CHECK(read_records("\x28\xB5\x2F\xFD\x00\xA0\x21\x00\x00x\n1\n"s).at(0).at("x") == "1");
}

TEST_CASE("libsvm's `label:weight` weighs the record, in a new run and in a resumed one") {
  DataFolder folder;
  folder.write("train.txt", "1:2 1:1 5:1\n0:0.5 2:1 5:1\n1 3:1 4:1\n");
  const TrainingData data = folder.prepare("train = 'train.txt'");
  CHECK(folder.load(data).labels == std::vector<float>{1, 0, 1});
  CHECK(folder.load(data).weights == std::vector<float>{2, 0.5, 1});
  CHECK(folder.prepare("train = 'train.txt'", &data.features).train.fingerprint ==
        data.train.fingerprint);
}

TEST_CASE("libsvm data to predict on may have weighted labels, or no labels") {
  const ReaderOptions weighted{.training_header = {"label", "features", "label:weight"},
                               .for_prediction = true};
  CHECK(values_in("1:2 1:1\n0:3 2:1\n", "features", weighted) == Values{"1:1", "2:1"});
  CHECK(values_in("1:2 3:1\n", "features", {.for_prediction = true}) == Values{"1:2+3:1"});
  CHECK(
      contains(refusal_to_read("1:2 3:1\n2:1 4:1\n", weighted), "`LABEL:WEIGHT` or `INDEX:VALUE`"));
}

TEST_CASE("libffm and Vowpal Wabbit files are refused by name, and tables like them are read") {
  CHECK(contains(refusal_to_read("0 0:4:1 1:15:0.5\n1 0:0:1 1:8:1\n"), "libffm"));
  for (const char* text :
       {"-1 |u age:1.5 m |i b\n1 |u age:2 f |i c\n", "0 | price:.23 sqft:.25\n1 2 'x| price:.18\n",
        "1 |text good film\n-1 |text bad\n"}) {
    CHECK_MESSAGE(contains(refusal_to_read(text), "Vowpal Wabbit"), text);
  }
  for (const char* text : {"1 12:30:45\n0 09:15:00\n",
                           "1 | New York | 12:30\n0 | San Jose | 9:15\n", "1|a b|c\n0|d e|c\n"}) {
    CHECK(read_records(text).size() == 2);
  }
}

}  // namespace edl::test
