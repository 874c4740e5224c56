#include <algorithm>
#include <cmath>
#include <filesystem>
#include <functional>
#include <set>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "core/base/random.h"
#include "tests/data_files/reading.h"
#include "tests/support/mistake.h"

namespace edl::test {
namespace {

using RowText = std::function<std::string(int row)>;

/// Has the columns `c`, `x` and `label`. Both `x` and the label are the row's number.
std::string table_with(int rows, const RowText& cell) {
  std::string text = "c,x,label\n";
  for (int row = 0; row < rows; ++row) text += fmt::format("{},{},{}\n", cell(row), row, row);
  return text;
}

constexpr const char* numbered_rows = "train = 'a.csv'\ntask = 'regression'\nnumeric = 'x'\n";
const std::string by_time = std::string(numbered_rows) + "validation_time = 'c'\n";
const std::string by_group = std::string(numbered_rows) + "validation_group = 'c'\n";

std::vector<int> rows_of(DataFolder& folder, const PreparedData& part, const Features& features) {
  std::vector<int> rows;
  const Schema& schema = features.schema();
  for (const float label : folder.load(part, features).labels) {
    rows.push_back(static_cast<int>(std::lround(schema.targets.front().label_mean +
                                                (schema.targets.front().label_scale * label))));
  }
  return rows;
}

std::vector<int> held_rows(DataFolder& folder, const std::string& keys) {
  const TrainingData data = folder.prepare(keys);
  return rows_of(folder, data.validation.value(), data.features);
}

std::vector<int> rows_where(int rows, const std::function<bool(int)>& test) {
  std::vector<int> found;
  for (int row = 0; row < rows; ++row) {
    if (test(row)) found.push_back(row);
  }
  return found;
}

std::string day_text(int day) {
  return fmt::format("2024-{:02}-{:02}", 1 + (day / 28), 1 + (day % 28));
}

}  // namespace

TEST_CASE("a split by time holds out the latest records of an unsorted file, ties included") {
  DataFolder folder;
  const auto day = [](int row) { return row * 7 % 20; };
  folder.write("a.csv", table_with(2000, [&](int row) { return day_text(day(row)); }));

  const TrainingData data = folder.prepare(by_time + "validation_fraction = 0.24");

  CHECK(rows_of(folder, data.validation.value(), data.features) ==
        rows_where(2000, [&](int row) { return day(row) >= 15; }));
  CHECK(rows_of(folder, data.train, data.features) ==
        rows_where(2000, [&](int row) { return day(row) < 15; }));
  CHECK(contains(data.validation->summary, "`c` from 2024-01-16 on"));
  CHECK(held_rows(folder, by_time + "ignore = 'c'") ==
        rows_where(2000, [&](int row) { return day(row) >= 16; }));
}

TEST_CASE("features are fitted on the records before the cut alone") {
  DataFolder folder;
  folder.write("a.csv", table_with(100, [](int row) { return std::to_string(row - 90); }));
  const TrainingData data = folder.prepare(by_time + "ignore = 'c'");
  CHECK(data.features.spec().inputs.at(0).mean == 39.5);
  CHECK(data.features.schema().targets.front().label_mean == 39.5);
}

TEST_CASE("dates with the day first are ordered as dates") {
  DataFolder folder;
  const std::vector<std::string> dates = {"02/03/2024", "01/04/2024", "13/01/2024", "05/02/2024",
                                          "06/01/2024"};
  folder.write("a.csv", table_with(5, [&](int row) { return dates[row]; }));
  CHECK(held_rows(folder, by_time + "ignore = 'c'") == std::vector{1});
}

TEST_CASE("a split by group keeps each group on one side, and the seed chooses the groups") {
  DataFolder folder;
  folder.write("a.csv", table_with(1000, [](int row) { return fmt::format("g{}", row % 50); }));
  const std::vector<int> held = held_rows(folder, by_group);
  std::set<int> groups;
  for (const int row : held) groups.insert(row % 50);

  CHECK(groups.size() == 10);
  CHECK(held == rows_where(1000, [&](int row) { return groups.contains(row % 50); }));
  folder.seed = 1;
  CHECK(held_rows(folder, by_group) != held);
}

TEST_CASE("the column of groups is a feature only when the job lists it") {
  DataFolder folder;
  folder.write("a.csv", table_with(100, [](int row) { return fmt::format("g{}", row % 10); }));
  CHECK(folder.prepare(by_group).features.spec().ignored == std::vector<std::string>{"c"});
  CHECK(folder.prepare(by_group + "categorical = 'c'")
            .features.spec()
            .inputs.at(0)
            .vocabulary.size() == 8);
}

TEST_CASE("records that lack a time or a group are trained on, with a warning") {
  DataFolder folder;
  folder.write("a.csv",
               table_with(100, [](int row) { return row % 2 == 0 ? std::to_string(row) : "NA"; }));
  for (const std::string& keys : {by_time, by_group}) {
    const std::vector<int> held = held_rows(folder, keys);
    CHECK(held.size() == 10);
    CHECK(std::ranges::all_of(held, [](int row) { return row % 2 == 0; }));
    CHECK(contains(folder.warnings, "has no value in 50 records"));
  }
}

TEST_CASE("a bad record has no part in a split by a column") {
  DataFolder folder;
  folder.write("a.csv", table_with(10, day_text) + "2030-01-01,word,1\n1,2\n");
  CHECK(held_rows(folder, by_time + "max_bad_records = 2") == std::vector{8, 9});
}

TEST_CASE("ties that force another share leave records on both sides, with a warning") {
  DataFolder folder;
  folder.write("a.csv", table_with(100, [](int row) { return row < 3 ? "1" : "2"; }));
  CHECK(held_rows(folder, by_time).size() == 97);
  CHECK(contains(folder.warnings, "holds out 97 of 100 records and not 20"));
}

TEST_CASE("a column that cannot split the records is refused, with the cause") {
  DataFolder folder;
  const auto refusal = [&](const std::string& keys, const RowText& cell) {
    folder.write("a.csv", table_with(40, cell));
    return mistake_in([&] { folder.prepare(keys); });
  };
  for (const std::string& keys : {by_time, by_group}) {
    CHECK(contains(refusal(keys, [](int) { return "7"; }), "a single value"));
    CHECK(contains(refusal(keys, [](int) { return ""; }), "a value in 0 records"));
    CHECK(contains(refusal(keys + "validation = 'a.csv'", day_text), "both `data.validation` and"));
  }
  CHECK(contains(refusal(by_time, [](int row) { return row == 5 ? "soon" : day_text(row); }),
                 "`soon`"));
  CHECK(contains(refusal(by_time + "validation_group = 'x'", day_text), "keep one"));
  CHECK(contains(refusal("train = 'a.csv'\nvalidation_time = 'day'", day_text), "no column `day`"));
  CHECK(contains(refusal("train = 'synthetic:9'\nvalidation_group = 'c'", day_text), "synthetic"));
}

TEST_CASE("a split by a column is made again when the cache has lost it") {
  DataFolder folder;
  folder.write("a.csv", table_with(100, day_text));
  const TrainingData data = folder.prepare(by_time);
  std::filesystem::remove_all(folder.path(".cache"));
  CHECK(rows_of(folder, data.validation.value(), data.features) ==
        rows_where(100, [](int row) { return row >= 80; }));
}

TEST_CASE("other times in an ignored column change the fingerprint with the split") {
  DataFolder folder;
  folder.write("a.csv", table_with(100, day_text));
  const std::string before = folder.prepare(by_time + "ignore = 'c'").train.fingerprint;
  folder.write("a.csv", table_with(100, [](int row) { return day_text(99 - row); }));
  CHECK(folder.prepare(by_time + "ignore = 'c'").train.fingerprint != before);
}

TEST_CASE("a random split gets a warning where time orders the records or moves the label") {
  DataFolder folder;
  const auto warns = [&](const std::string& keys, bool is_sorted, bool moves_label) {
    std::string text = "when,x,label\n";
    for (int row = 0; row < 300; ++row) {
      const int day = is_sorted ? row : static_cast<int>(RandomKey(1).below(row, 300));
      const double noise = RandomKey(2).uniform(row);
      text += fmt::format("{},{},{}\n", day_text(day), row % 7,
                          noise + (moves_label ? day / 100.0 : 0));
    }
    folder.write("a.csv", text);
    folder.prepare("train = 'a.csv'\n" + keys);
    return contains(folder.warnings, "`data.validation_time` to `when`");
  };
  const std::string at_random = "validation_fraction = 0.2\n";
  CHECK(warns(at_random, true, false));
  CHECK(warns(at_random, false, true));
  CHECK(warns(at_random + "ignore = 'when'", true, false));
  CHECK_FALSE(warns(at_random, false, false));
  CHECK_FALSE(warns(at_random + "validation_time = 'when'", true, true));
  CHECK_FALSE(warns("", true, true));
}

}  // namespace edl::test
