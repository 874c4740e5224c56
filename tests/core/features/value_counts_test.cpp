#include <cmath>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "core/base/random.h"
#include "core/dataset/inspection.h"
#include "tests/data_files/reading.h"

namespace edl::test {
namespace {

MissingAndUnseenShares training_shares_of(const TrainingData& data, const std::string& title) {
  const std::vector<Feature>& inputs = data.features.spec().inputs;
  const auto found = std::ranges::find(inputs, title, &Feature::title);
  REQUIRE(found != inputs.end());
  return found->missing_and_unseen_shares.value();
}

}  // namespace

TEST_CASE("training's unseen share is the rate at which new ids go on arriving, on any threads") {
  constexpr int records = 100'000;
  std::string text = "user,x,label\n";
  for (int row = 0; row < records; ++row) {
    text += fmt::format("u{},{},{}\n", RandomKey(1).below(row, records), row % 4 == 0 ? "" : "1.5",
                        row % 2);
  }
  std::vector<std::string> fitted;
  for (const int threads : {1, 3}) {
    DataFolder folder;
    folder.threads = threads;
    folder.write("train.csv", text);
    const TrainingData data = folder.prepare("train = 'train.csv'\nids = 'user'");
    // A further record's user is one that n draws from n users all missed.
    CHECK(std::abs(training_shares_of(data, "user").unseen.value() - std::exp(-1.0)) < 0.02);
    CHECK(std::abs(training_shares_of(data, "x").missing - 0.25) < 0.005);
    fitted.push_back(data.features.to_json());
  }
  CHECK(fitted[0] == fitted[1]);
}

TEST_CASE("training's unseen share counts values that occur min_count times or less") {
  DataFolder folder;
  folder.write("train.csv", "c,label\na,0\na,1\na,0\na,1\na,0\nb,1\nb,0\nrare,1\n");
  CHECK(training_shares_of(folder.prepare("train = 'train.csv'\ncategorical = 'c'"), "c").unseen ==
        1.0 / 8);
  CHECK(training_shares_of(folder.prepare("train = 'train.csv'\n[features.c]\nmin_count = 2"), "c")
            .unseen == 3.0 / 8);
}

TEST_CASE(
    "a list's items are counted one by one, an absent key is missing, and a bad record is "
    "neither") {
  DataFolder folder;
  std::string train = R"({"tags": ["a", "b"], "x": 1.5, "label": 0})"
                      "\n";
  // So many other keys that the records are stored sparsely.
  for (int key = 0; key < 300; ++key) train += fmt::format("{{\"k{}\": 0.5, \"label\": 1}}\n", key);
  folder.write("train.jsonl", train);
  folder.write("new.jsonl", R"({"tags": ["a", "new"], "x": 2.5}
{"tags": ["a"], "x": "oops"}
{"x": 3.5}
{"tags": ["other", "b", "a"], "x": 4.5}
)");
  const Features features =
      folder.prepare("train = 'train.jsonl'\ncategorical = 'tags'\nmax_bad_records = 1").features;
  const auto use = ReadOptions::Use::predict;
  const PreparedData data = folder.prepare_file("new.jsonl", features, use);
  const PrepareContext context = folder.context();
  const InspectedData inspected{data, use, folder.options, features, context};

  const size_t tags = 300;
  const ValueCounts counts = count_values(inspected, {}, data.records).at(tags);
  CHECK(counts.shares().missing == 1.0 / 3);
  CHECK(counts.shares().unseen == 2.0 / 5);
  CHECK(counts.first_missing == 2);
  CHECK(counts.first_unseen == 3);
  CHECK(cell_texts(inspected, {{.input = tags, .record = 3}}).at(0).starts_with("other"));
}

}  // namespace edl::test
