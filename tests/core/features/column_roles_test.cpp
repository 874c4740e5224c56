// What each kind of column is read as, and what the model then gets.
#include <algorithm>
#include <functional>
#include <set>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "core/base/hash.h"
#include "core/dataset/starter_job.h"
#include "core/features/feature_stats.h"
#include "core/features/name_hints.h"
#include "tests/data_files/reading.h"
#include "tests/data_files/writers.h"
#include "tests/support/mistake.h"

namespace edl::test {
namespace {

using CellOf = std::function<std::string(int)>;

/// The rows of a table whose first column holds `cell(i)`, beside a number `z` and a label.
std::string column_text(const std::string& name, const CellOf& cell, int records) {
  std::string text = name + ",z,label\n";
  for (int i = 0; i < records; ++i)
    text += fmt::format("\"{}\",{}.5,{}\n", cell(i), i % 7, i / 3 % 2);
  return text;
}

CellOf cycle(std::vector<std::string> cells) {
  return [cells = std::move(cells)](int i) { return cells[i % cells.size()]; };
}

struct FittedColumn : DataFolder {
  FittedColumn(std::string title, const CellOf& cell, const std::string& keys = "",
               int records = 60)
      : name(std::move(title)) {
    write("train", column_text(name, cell, records));
    data = prepare("train = 'train'\n" + keys);
  }

  /// The start of the summary's first line about the column.
  [[nodiscard]] std::string role() const {
    const std::string summary = data.features.summary();
    const size_t at = summary.find(": " + name, summary.find("\nlabel:") + 8);
    if (at == std::string::npos) return "numeric";  // It comes after `z` on that line.
    const size_t start = summary.rfind('\n', at) + 1;
    return summary.substr(start, at - start);
  }

  Minibatch score(const std::vector<std::string>& cells) {
    write("test", column_text(name, cycle(cells), static_cast<int>(cells.size())));
    return load(prepare_file("test", data.features, ReadOptions::Use::evaluate), data.features);
  }

  /// The dense input of one record, without `z`.
  std::vector<float> numbers(const std::string& cell) {
    std::vector<float> values = score({cell}).dense[0].values;
    values.pop_back();
    return values;
  }

  std::string name;
  TrainingData data;
};

std::string role_of(const std::string& name, const CellOf& cell, int records = 60) {
  return FittedColumn(name, cell, "", records).role();
}

std::string digest_of_text(const std::string& text, const std::string& keys = "") {
  DataFolder folder;
  folder.write("train", text);
  return folder.digest("train = 'train'\n" + keys);
}

std::string iso_date(int i) { return fmt::format("2021-{:02}-{:02}", 1 + (i % 12), 1 + (i % 28)); }

}  // namespace

TEST_CASE("integers and doubles stay exact until they are centred") {
  FittedColumn whole("a", cycle({"3000000001", "3000000003"}));
  CHECK(whole.numbers("3000000003") == std::vector<float>{1});
  FittedColumn fraction("a", cycle({"1000000.001", "1000000.003"}));
  CHECK(fraction.numbers("1000000.001")[0] == doctest::Approx(-1));

  DataFolder folder;
  folder.write("a.npy",
               npy_file("<f8", {2, 2},
                        bytes_of<double>({1e9 + 0.25, 1.7e9 + 0.5, 1e9 + 0.75, 1.7e9 + 2.5})));
  const Minibatch records =
      folder.load(folder.prepare("train = 'a.npy'\nlabel = 1\ntask = 'regression'"));
  CHECK(records.dense[0].values == std::vector<float>{-1, 1});
  CHECK(records.labels == std::vector<float>{-1, 1});
}

TEST_CASE("the log of a double keeps its precision at every size") {
  for (const double size : {1e-20, 0.3, 0.42, 1.0, 7.0, 1.7e9 + 1, 3e38}) {
    CHECK(std::abs((signed_log(-size) / -std::log1p(size)) - 1) < 1e-15);
  }
  CHECK(signed_log(0.0) == 0);
  CHECK(std::isnan(signed_log(std::nan(""))));
}

TEST_CASE("numbers of every size count once in the mean of their logs") {
  FittedColumn column("a",
                      cycle({"0", "7", "1023", "1024", "1025", "-3", "0.5", "1023.5", "7", ""}),
                      "[features.a]\ntransform = 'log'");
  const double product = 8.0 * 1024 * 1025 * 1026 / 4 * 1.5 * 1024.5 * 8;
  CHECK(column.data.features.spec().inputs[0].mean ==
        doctest::Approx(std::log(product) / 9).epsilon(1e-12));
}

TEST_CASE("a name tells whole numbers that name things from those that measure them") {
  for (const char* name : {"user_id", "itemId", "movieid", "ID", "Incident Zip", "ZIPCODE", "store",
                           "account_number", "id_client"}) {
    CHECK_MESSAGE(hint_of_name(name) == NameHint::id, std::string(name));
  }
  for (const char* name :
       {"amount_paid", "humid", "lines_of_code", "user_count", "num_id", "width", "turkey", ""}) {
    CHECK_MESSAGE(hint_of_name(name) == NameHint::none, std::string(name));
  }
}

TEST_CASE("whole numbers that name things are categories") {
  const CellOf codes = cycle({"15706", "20362", "375", "21611"});
  CHECK(role_of("user_id", codes) == "categorical");
  CHECK(role_of("C14", codes) == "categorical");
  CHECK(role_of("area", cycle({"02134", "94103"})) == "categorical");
  CHECK(role_of("a", cycle({"9007199254740992", "9007199254740993"})) == "categorical");
  CHECK(role_of("area", codes) == "numeric");
  CHECK(role_of("C14", cycle({"0", "1", "2", "40"})) == "numeric");
  CHECK(role_of("user_id", cycle({"0.5", "7"})) == "numeric");
  CHECK(FittedColumn("user_id", codes, "numeric = 'user_id'").role() == "numeric");
}

TEST_CASE("100.0 is the id 100, while 007 and 1e03 stay as written") {
  FittedColumn column("a", cycle({"1", "2"}), "ids = 'a'");
  CHECK(column.score({"100.0", "007", "1e03"}).ids[0].values ==
        std::vector{hash_text("100"), hash_text("007"), hash_text("1e03")});
}

TEST_CASE("a column that names each record once becomes the key") {
  const CellOf counter = [](int i) { return std::to_string(i + 1); };
  const CellOf token = [](int i) { return fmt::format("k{:x}", hash_text(std::to_string(i))); };
  CHECK(role_of("line", counter) == "key");
  CHECK(role_of("a", token) == "key");
  CHECK(role_of("order_id", [](int i) { return std::to_string(7 * i); }) == "key");
  CHECK(role_of("area", [](int i) { return std::to_string(7 * i); }) == "numeric");
  CHECK(role_of("year", counter) == "numeric");
  CHECK(FittedColumn("a", token, "categorical = 'a'").role() == "categorical");
}

TEST_CASE("a column that recurs is no row id, however late it starts to") {
  const CellOf late = [](int i) { return fmt::format("u{}", i % 3000); };
  CHECK(role_of("user", late, 3000) == "key");
  CHECK(role_of("user", late, 4000) == "categorical");
}

TEST_CASE("a measurement stays a number, though it is padded, counts up or has a name in -id") {
  const CellOf whole = [](int i) { return std::to_string(10 + (i * 7 % 41)); };
  for (const char* name : {"amyloid", "centroid", "carotid"})
    CHECK(role_of(name, whole) == "numeric");
  CHECK(role_of("videoid", whole) == "categorical");
  const CellOf padded = [](int i) { return fmt::format("{:03}", 10 + (i * 7 % 41)); };
  CHECK(role_of("minutes", padded) == "numeric");
  CHECK(role_of("branch", padded) == "categorical");
  CHECK(role_of("temperature", [](int i) { return std::to_string(20 + i); }) == "numeric");
}

TEST_CASE("amounts show a file's decimal mark, which settles its grouped counts") {
  const std::string plain = digest_of_text("total,count,label\n1941.17,1500,0\n12.5,20,1\n");
  CHECK(digest_of_text("total;count;label\n1.941,17 €;1.500;0\n12,50 €;20;1\n") == plain);
  CHECK(digest_of_text("total,count,label\n\"$1,941.17\",\"1,500\",0\n$12.50,20,1\n") == plain);
  DataFolder folder;
  folder.write("de", "count;total;label\n1.500;1,50 €;0\n20;2,50 €;1\n");
  CHECK(folder.prepare("train = 'de'").features.spec().inputs[0].mean == 760);
}

TEST_CASE("dates, times of day and Unix times are timestamps") {
  CHECK(role_of("a", iso_date) == "datetime");
  CHECK(role_of("a", cycle({"13:08", "9:30"})) == "datetime");
  CHECK(role_of("a", cycle({"20240103", "20240104"})) == "datetime");
  const CellOf epoch = [](int i) { return std::to_string(1'600'000'000 + (i * 5000)); };
  CHECK(role_of("created_at", epoch) == "datetime");
  CHECK(role_of("bytes", epoch) == "numeric");
  CHECK(FittedColumn("bytes", epoch, "datetime = 'bytes'").role() == "datetime");
}

TEST_CASE("a moment gives a bounded trend, and the parts of the calendar that varied") {
  FittedColumn column(
      "a", cycle({"2021-03-01 08:00", "2021-03-01 20:00", "2021-03-02 08:00", "2021-03-02 20:00"}));
  // The hours 8 and 20, Monday and Tuesday, and the days 1 and 2.
  std::vector<float> values = column.numbers("2021-03-02T21:00+01:00");
  CHECK(values[0] == doctest::Approx(1.34164));
  CHECK(std::vector(values.begin() + 1, values.end()) == std::vector<float>{0, 1, 0, 1, 0, 1});
  CHECK(column.numbers("2022-06-15")[0] == column.numbers("9999-12-31")[0]);
  CHECK(column.numbers("2022-06-15")[0] == doctest::Approx(1.5 * 1.34164));
  CHECK(contains(mistake_in([&] { column.numbers("soon"); }), "`features.a.format`"));
}

TEST_CASE("the order of day and month comes from the whole file, or from the job") {
  const CellOf late_proof = [](int i) {
    if (i == 1500) return "25/04/2021";
    return i % 2 == 0 ? "03/04/2021" : "04/03/2021";
  };
  FittedColumn proven("a", late_proof, "", 2000);
  CHECK(contains(proven.data.features.summary(), "a (day first)"));
  CHECK(proven.numbers("03/04/2021") == proven.numbers("2021-04-03"));

  CHECK(contains(mistake_in([&] { FittedColumn("a", late_proof); }), "`features.a.format`"));
  FittedColumn stated("a", late_proof, "[features.a]\nformat = '%m/%d/%Y'");
  CHECK(stated.numbers("03/04/2021") == stated.numbers("2021-03-04"));
  CHECK(contains(mistake_in([] { FittedColumn("a", cycle({"25/04/2021", "04/25/2021"})); }),
                 "and the month first in `04/25/2021`"));
}

TEST_CASE("a file to score shows its own order of day and month, or is refused") {
  FittedColumn column("a", iso_date);
  const std::vector<float> expected = column.score({"2021-04-03", "2021-04-25"}).dense[0].values;
  CHECK(column.score({"03/04/2021", "25/04/2021"}).dense[0].values == expected);
  CHECK(column.score({"4/3/21", "4/25/21"}).dense[0].values == expected);
  CHECK(contains(mistake_in([&] { column.numbers("03/04/2021"); }), "`features.a.format`"));
  column.options.features.push_back({.name = "a", .format = "%d/%m/%Y"});
  CHECK(column.numbers("03/04/2021") == column.numbers("2021-04-03"));
}

TEST_CASE("a stray word among dates is missing, and is reported") {
  FittedColumn column("a", [](int i) { return i == 9 ? "pending" : iso_date(i); });
  CHECK(contains(column.warnings, "such as `pending`"));
  CHECK(column.numbers("pending") == column.numbers(""));
}

TEST_CASE("free text is a bag of the words that recur") {
  FittedColumn column(
      "a", [](int i) { return fmt::format("Call now, n{} {}", i, i % 2 == 0 ? "null" : "PRIZE"); });
  CHECK(column.role() == "text");
  CHECK(column.score({"prize: NULL call n3"}).ids[0].values ==
        std::vector{hash_text("prize"), hash_text("null"), hash_text("call")});
  CHECK(role_of("a", [](int i) { return fmt::format("这家餐厅的菜很好吃{}", i); }) == "text");
  CHECK(role_of("a", cycle({"Upper East Side North", "West Village"})) == "categorical");
  CHECK(FittedColumn("a", cycle({"x y", "y"}), "text = 'a'").role() == "text");
}

TEST_CASE("a list in a field is read as the same list in JSON") {
  const auto json = [](const CellOf& cell) {
    std::string text;
    for (int i = 0; i < 60; ++i)
      text += fmt::format(R"({{"a": {}, "z": {}.5, "label": {}}})"
                          "\n",
                          cell(i), i % 7, i / 3 % 2);
    return digest_of_text(text);
  };
  const auto csv = [](const CellOf& cell) { return digest_of_text(column_text("a", cell, 60)); };
  CHECK(csv(cycle({"['a', 'b']", "['b']", "[]"})) ==
        json(cycle({R"(["a", "b"])", R"(["b"])", "[]"})));
  CHECK(csv(cycle({"[0.1, 2]", "[3, 4]"})) == json(cycle({"[0.1, 2]", "[3, 4]"})));
  const std::string ids = json(cycle({"[12, 7, 99]", "[7]", "[99, 12]"}));
  CHECK(csv(cycle({"12|7|99", "7", "99|12"})) == ids);
  CHECK(csv(cycle({"12;7;99", "7", "99;12"})) == ids);
  CHECK(FittedColumn("a", cycle({"x|y", "y"}), "categorical = 'a'")
            .data.features.spec()
            .inputs[0]
            .vocabulary.size() == 2);
  CHECK_FALSE(FittedColumn("a", cycle({"Paris, TX, US", "Rome, GA, US"}))
                  .data.features.spec()
                  .inputs[0]
                  .column.is_list);
}

TEST_CASE("a range of amounts is no list") {
  FittedColumn column("a", cycle({"$25,000 - $49,999", "$50,000 - $99,999"}));
  CHECK_FALSE(column.data.features.spec().inputs[0].column.is_list);
}

TEST_CASE("amounts are numbers, in a feature and in the label") {
  DataFolder folder;
  folder.write("train", "a,label\n10%,$1\n30%,\"$1,003\"\n10%,$3\n30%,\"$1,001.00\"\n");
  const TrainingData data = folder.prepare("train = 'train'");
  CHECK(data.features.schema().targets.front().label_mean == 502);
  CHECK(folder.load(data).dense[0].values == std::vector<float>{-1, 1, -1, 1});
}

TEST_CASE("a boolean is one value in every spelling") {
  for (const CellOf& cell : {cycle({"True", "False"}), cycle({"1", "0"}), cycle({"t", "f"})}) {
    FittedColumn column("a", cell);
    for (const char* truth : {"TRUE", "true", "1", "1.0", "yes"})
      CHECK(column.numbers(truth) == std::vector<float>{1});
    FittedColumn stated("a", cell, "categorical = 'a'");
    CHECK(stated.score({"TRUE", "0"}).ids[0].values == std::vector{hash_text("1"), hash_text("0")});
  }
  CHECK(role_of("a", cycle({"Yes", "No", ""})) == "boolean");
  CHECK(role_of("a", cycle({"T", "F", "N"})) == "categorical");
  CHECK(role_of(
            "a", [](int i) { return i == 1500    ? "maybe"
                                    : i % 2 == 0 ? "yes"
                                                 : "no"; }, 2000) ==
        "categorical");
}

TEST_CASE("a boolean label keeps its training spelling, and takes every other") {
  DataFolder folder;
  folder.write("test", "a,label\n1,TRUE\n2,0\n3,1.0\n4,false\n");
  for (const auto& [yes, no] : {std::pair("True", "false"), std::pair("1", "0")}) {
    folder.write("train", fmt::format("a,label\n1,{}\n2,{}\n", yes, no));
    const Features features = folder.prepare("train = 'train'").features;
    CHECK(features.schema().targets.front().classes == std::vector<std::string>{no, yes});
    CHECK(folder.load(folder.prepare_file("test", features, ReadOptions::Use::evaluate), features)
              .labels == std::vector<float>{1, 0, 1, 0});
  }
}

TEST_CASE("NA is a category beside empty cells, and else is missing") {
  const auto ids_of_na = [](const CellOf& cell, const std::string& keys = "") {
    return FittedColumn("a", cell, keys).score({"NA", ""}).ids[0].values;
  };
  CHECK(ids_of_na(cycle({"NA", "EU", "", "APAC"})) == std::vector{hash_text("NA")});
  CHECK(ids_of_na(cycle({"NA", "EU", "APAC"})).empty());
  CHECK(ids_of_na(cycle({"NA", "EU", "", "APAC"}), "missing_values = 'NA'").empty());
}

TEST_CASE("a column that is constant in training has no effect later") {
  FittedColumn number("a", cycle({"2016"}));
  CHECK(number.numbers("2019") == std::vector<float>{0});
  FittedColumn date("a", cycle({"2016-01-01"}));
  CHECK(date.numbers("2019-05-05 10:00") == std::vector<float>{0});
  FittedColumn word("a", cycle({"US"}));
  CHECK(word.score({"DE", ""}).ids[0].values == std::vector{hash_text("US"), hash_text("US")});
  CHECK(contains(word.data.features.summary(), "constant, with no effect: a"));
}

TEST_CASE("a missing number differs from the mean, unless the job fills it") {
  const CellOf cell = cycle({"1", "3", ""});
  FittedColumn column("a", cell);
  CHECK(column.numbers("") == std::vector<float>{0, 1});
  CHECK(column.numbers("2") == std::vector<float>{0, 0});
  CHECK(FittedColumn("a", cell, "[features.a]\nfill = 3").numbers("") == std::vector<float>{1});
  CHECK(FittedColumn("a", cell, "[features.a]\nboundaries = [2]")
            .score({"1", "3", ""})
            .ids[0]
            .values == std::vector<uint64_t>{0, 1, 2});
}

TEST_CASE("a column whose presence gives the label away gets a warning") {
  const auto warnings = [](const std::function<bool(int)>& is_present) {
    return FittedColumn("a", [&](int i) { return is_present(i) ? iso_date(i) : ""; }).warnings;
  };
  CHECK(contains(warnings([](int i) { return i / 3 % 2 == 1; }),
                 "`a` has a value gives the label away"));
  CHECK(warnings([](int i) { return i % 2 == 1; }) == "");
}

TEST_CASE("a table saved again in each ordinary way gives the same digest") {
  struct Style {
    std::string row;  // A pattern of a day, an hour, an id, a boolean, thousands, cents, a city and
                      // a label.
    std::string yes, no, city;
    std::string header = "when,user_id,member,price,city,label\n";
  };
  const std::vector<Style> styles = {
      {"2021-03-{0:02} {1:02}:00:00,{2},{3},{4}250.{5},{6},{7}\n", "True", "False", "Zürich"},
      {"3/{0}/2021 {1}:00,{2}.0,{3},\"${4},250.{5}\",{6},{7}\r\n", "TRUE", "FALSE", "Zu\u0308rich"},
      {"{0:02}.03.2021 {1:02}:00;{2};{3};{4}.250,{5} €;{6};{7}\n", "1", "0", "Zürich",
       "when;user_id;member;price;city;label\n"},
      {"{0:02}/03/2021 {1:02}:00\t{2}\t{3}\t{4}250.{5}0\t {6} \t{7}\n", "t", "f", "Zürich",
       "When\tUser ID\tMember\tPrice\tCity\tLabel\n"},
      {R"({{"label": {7}, "when": "2021-03-{0:02}T{9:02}:00:00+02:00", "user_id": {2}, "member": {3}, "price": {4}250.{5}, "city": "{6}"}})"
       "\n",
       "true", "false", R"(Z\u00fcrich)", ""},
      {"{8}000,{2},{3},{4}250.{5},{6},{7}\n", "yes", "no", "Zürich"}};
  std::set<std::string> digests;
  for (const Style& style : styles) {
    std::string text = style.header;
    for (int i = 0; i < 90; ++i) {
      const int day = 1 + (i % 28);
      const int hour = i % 20;
      text += fmt::format(fmt::runtime(style.row), day, hour, 100 + (i % 9),
                          i % 3 == 0 ? style.yes : style.no, 1 + (i % 5), 10 + i,
                          i % 4 == 0 ? style.city : "Oslo", i % 2 == 0 ? style.yes : style.no,
                          1'614'556'800 + ((day - 1) * 86'400) + (hour * 3600), hour + 2);
    }
    digests.insert(digest_of_text(text));
    CHECK_MESSAGE(digests.size() == 1, style.row);
  }
}

TEST_CASE("the job that init writes states each role, and reads the data as inference did") {
  std::string text = "order_id,when,note,tags,member,user_id,label\n";
  for (int i = 0; i < 60; ++i) {
    text += fmt::format("{},{},word{} and w{},t{}|t{},{},{},{}\n", 3 * i, iso_date(i), i % 9, i,
                        i % 3, i % 5, i % 3 == 0, i % 8, i % 2);
  }
  DataFolder folder;
  folder.write("train", text);
  const std::string job =
      starter_job(config::parse_toml("data = {train = 'train', validation_fraction = 0.2}", "job"),
                  folder.prepare("train = 'train'"));
  for (const char* line :
       {R"(key = "order_id")", R"(datetime = ["when"])", R"(text = ["note"])", R"(separator = "|")",
        R"(numeric = ["member"])", R"(categorical = ["user_id"])"}) {
    CHECK_MESSAGE(contains(job, line), std::string(line));
  }
  const size_t start = job.find("[data]\n") + 7;
  CHECK(folder.digest(job.substr(start)) ==
        folder.digest("train = 'train'\nvalidation_fraction = 0.2"));
}

}  // namespace edl::test
