#include "core/dataset/extra_passes.h"

#include <algorithm>
#include <filesystem>
#include <functional>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "tests/data_files/reading.h"
#include "tests/support/mistake.h"

namespace edl::test {
namespace {

/// Evaluates all the training records, in minibatches of 16.
struct PassesOfData {
  DataFolder folder;
  TrainingData data;
  PreparedData scored;

  std::vector<ExtraPass> plan(const std::string& keys, PassRequest request) {
    data = folder.prepare(keys);
    request.records = data.train.records;
    request.minibatch_size = 16;
    scored =
        with_extra_passes(data.train, request, data.features, folder.options, folder.context());
    return extra_passes_of(scored);
  }

  /// Each record's numeric inputs, and then its label.
  [[nodiscard]] std::vector<std::vector<float>> rows(const ExtraPass& pass) const {
    const auto dataset = open_dataset(scored, data.features, folder.options,
                                      {.use = ReadOptions::Use::evaluate, .minibatch_size = 16});
    std::vector<std::vector<float>> rows;
    Minibatch minibatch;
    for (int64_t index = pass.first_minibatch(); index < pass.end_minibatch(); ++index) {
      dataset->load(0, index, minibatch);
      const int64_t width = minibatch.dense[0].shape[0];
      for (int64_t row = 0; row < minibatch.records; ++row) {
        const auto first = minibatch.dense[0].values.begin() + (row * width);
        rows.emplace_back(first, first + width).push_back(minibatch.labels[row]);
      }
    }
    return rows;
  }
};

using SliceSizes = std::vector<std::pair<std::string, int64_t>>;

SliceSizes slices_by(int rows, const std::function<std::string(int)>& cell) {
  PassesOfData passes;
  std::string text = "c,x,label\n";
  for (int row = 0; row < rows; ++row) text += fmt::format("{},{}.5,{}\n", cell(row), row, row % 2);
  passes.folder.write("a.csv", text);
  SliceSizes sizes;
  for (const ExtraPass& pass : passes.plan("train = 'a.csv'\nignore = 'c'", {.by = "c"})) {
    sizes.emplace_back(pass.name(), pass.records());
  }
  return sizes;
}

}  // namespace

TEST_CASE("a shuffled pass permutes one column across all the good records, and nothing else") {
  PassesOfData passes;
  std::string text = "a,b,label\n1,2\n";
  for (int row = 0; row < 200; ++row) text += fmt::format("{0}.5,{0}.5,{0}.5\n", row);
  passes.folder.write("a.csv", text);
  const std::vector<ExtraPass> planned =
      passes.plan("train = 'a.csv'\nmax_bad_records = 1", {.importance = true});
  REQUIRE(planned.size() == 15);
  REQUIRE(planned[2].name() == "b");

  const auto plain = passes.rows(planned[0]);
  const auto shuffled = passes.rows(planned[2]);

  REQUIRE(shuffled.size() == 200);
  std::vector<float> before;
  std::vector<float> after;
  double distance = 0;
  for (size_t row = 0; row < 200; ++row) {
    CHECK(shuffled[row][0] == plain[row][0]);
    CHECK(shuffled[row][2] == plain[row][2]);
    before.push_back(plain[row][1]);
    after.push_back(shuffled[row][1]);
    distance += std::abs(after.back() - before.back()) / 200;
  }
  CHECK(std::ranges::is_permutation(before, after));
  CHECK(distance > 1);  // Standardised. Two random records lie 1.15 apart.
}

TEST_CASE("shuffling a column of sparse records leaves the columns that they lack missing") {
  PassesOfData passes;
  std::string text;
  for (int row = 0; row < 600; ++row) {
    text += fmt::format("{{\"k{}\": {}.5, \"label\": {}}}\n", row % 200, row, row % 2);
  }
  passes.folder.write("a.jsonl", text);
  const std::vector<ExtraPass> planned = passes.plan("train = 'a.jsonl'", {.importance = true});
  REQUIRE(passes.data.train.fingerprint.starts_with("2:"));

  auto plain = passes.rows(planned[0]);
  auto shuffled = passes.rows(planned[1]);

  CHECK((plain != shuffled));
  for (auto* rows : {&plain, &shuffled}) {
    for (std::vector<float>& row : *rows) row.erase(row.begin(), row.begin() + 2);
  }
  CHECK((plain == shuffled));
}

TEST_CASE("few values get a slice each: words by their count, and numbers in order") {
  const std::vector<std::string> words = {"b", "a", "a", ""};
  CHECK(slices_by(8, [&](int row) { return words[row % 4]; }) ==
        SliceSizes{{"a", 4}, {"b", 2}, {"(missing)", 2}});
  const std::vector<std::string> numbers = {"10", "9", "10.0", "-1"};
  CHECK(slices_by(8, [&](int row) { return numbers[row % 4]; }) ==
        SliceSizes{{"-1", 2}, {"9", 2}, {"10", 4}});
}

TEST_CASE("many numbers are cut into ranges, and a very common one gets its own") {
  const SliceSizes even = slices_by(1000, [](int row) { return std::to_string(row); });
  REQUIRE(even.size() == 10);
  CHECK(even[1] == SliceSizes::value_type{"100 to below 200", 100});
  CHECK(even[9] == SliceSizes::value_type{"900 and above", 100});
  CHECK(slices_by(1000, [](int row) { return std::to_string(row < 940 ? 0 : row); }).at(0) ==
        SliceSizes::value_type{"below 940", 940});
}

TEST_CASE("of more values than can be counted, the commonest get a slice and the rest share one") {
  const SliceSizes sizes = slices_by(12'000, [](int row) {
    return row > 9000 && row % 100 == 0 ? "late" : fmt::format("v{}", row);
  });
  REQUIRE(sizes.size() == 51);
  CHECK(sizes.front() == SliceSizes::value_type{"late", 29});
  CHECK(sizes.back() == SliceSizes::value_type{"(other)", 12'000 - 29 - 49});
}

TEST_CASE("slices are made again when the cache has lost them") {
  PassesOfData passes;
  passes.folder.write("a.csv", "x,label\n1.5,0\n2.5,1\n3.5,0\n");
  const std::vector<ExtraPass> planned = passes.plan("train = 'a.csv'", {.by = "label"});
  const auto before = passes.rows(planned.at(0));
  std::filesystem::remove_all(passes.folder.path(".cache"));
  CHECK(before.size() == 2);
  CHECK((passes.rows(planned[0]) == before));
}

}  // namespace edl::test
