// Records that each have a few of the many columns that they have between them.
#include <array>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "core/base/random.h"
#include "core/schema/limits.h"
#include "tests/data_files/reading.h"
#include "tests/data_files/writers.h"
#include "tests/support/mistake.h"

namespace edl::test {
namespace {

std::string lines_with_own_keys(int64_t count) {
  std::string text;
  for (int64_t i = 0; i < count; ++i) {
    text += fmt::format("{{\"k{}\": 1, \"label\": {}}}\n", i, i % 2);
  }
  return text;
}

/// Numbers, categories, lists of numbers and lists of words, of which a record has about four.
std::string scattered_lines(bool spells_out_nulls) {
  std::string text;
  for (uint64_t row = 0; row < 300; ++row) {
    const RandomKey key(row);
    text += fmt::format(R"({{"id": "r{0}", "w": {0}, "label": {1})", row, row % 2);
    for (uint64_t column = 0; column < 200; ++column) {
      const uint64_t n = key.with("value").below(column, 5);
      const std::array values = {fmt::format("{}.5", n), fmt::format("\"c{}\"", n),
                                 fmt::format("[{}.5, 2, 3]", n), fmt::format(R"(["a", "b{}"])", n)};
      const bool has_value = column == row || key.below(column, 70) == 0;
      if (!has_value && !spells_out_nulls) continue;
      text += fmt::format(", \"k{}\": {}", column, has_value ? values[column % 4] : "null");
    }
    text += "}\n";
  }
  return text;
}

}  // namespace

TEST_CASE("a key that a record lacks reads as one that is null") {
  DataFolder folder;
  folder.write("sparse.jsonl", scattered_lines(false));
  folder.write("dense.jsonl", scattered_lines(true));
  const std::string keys =
      "\nkey = 'id'\nweight = 'w'\nids = 'k5'\n[features.k9]\nfill = 'none'\nmin_count = 9";
  CHECK(folder.digest("train = 'sparse.jsonl'" + keys) ==
        folder.digest("train = 'dense.jsonl'" + keys));

  const TrainingData data = folder.prepare("train = 'sparse.jsonl'" + keys);
  CHECK(data.train.fingerprint.starts_with("2:"));
  CHECK(folder.prepare_file("sparse.jsonl", data.features, ReadOptions::Use::train).fingerprint ==
        data.train.fingerprint);
  const auto to_predict = [&](const std::string& name) {
    const auto use = ReadOptions::Use::predict;
    return folder.load(folder.prepare_file(name, data.features, use), data.features, use);
  };
  const Minibatch sparse = to_predict("sparse.jsonl");
  CHECK(sparse.keys.at(299) == "r299");
  CHECK(sparse.dense[0].values == to_predict("dense.jsonl").dense[0].values);
}

TEST_CASE("the cache of sparse JSON Lines, TFRecord or libsvm grows with the values alone") {
  constexpr int count = 2000;
  std::vector<std::string> examples;
  std::string libsvm;
  for (int i = 0; i < count; ++i) {
    examples.push_back(float_feature(fmt::format("k{}", i), {1}) +
                       integer_feature("label", {i % 2}));
    libsvm += fmt::format("{} {}:1\n", i % 2, i);
  }
  for (const std::string& bytes : {lines_with_own_keys(count), tfrecord_file(examples), libsvm}) {
    DataFolder folder;
    folder.write("data", bytes);
    const std::string store = folder.prepare("train = 'data'").train.fingerprint;
    CHECK(folder.read(".cache/" + store + ".edl-store").size() < 64 * count);
  }
}

TEST_CASE("one key over the limit is refused, though no thread sees them all") {
  DataFolder folder;
  folder.threads = 3;
  folder.write("a.jsonl", lines_with_own_keys(max_columns + 1));
  CHECK(contains(mistake_in([&] { folder.prepare("train = 'a.jsonl'"); }), "100,000 columns"));
}

}  // namespace edl::test
