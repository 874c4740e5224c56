#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "core/formats/values.h"
#include "tests/data_files/reading.h"
#include "tests/support/mistake.h"

namespace edl::test {
namespace {

using Groups = std::vector<uint64_t>;

/// The label is the row's number, and the user is that number modulo 7.
std::string rows_of_users() {
  std::string text = "user,x,label\n";
  for (int row = 0; row < 40; ++row) text += fmt::format("u{},{},{}\n", row % 7, row % 3, row);
  return text;
}

}  // namespace

TEST_CASE("held-out records keep their groups, even when the cache was emptied") {
  DataFolder folder;
  folder.write("a.csv", rows_of_users());
  const TrainingData data = folder.prepare(
      "train = 'a.csv'\ntask = 'regression'\nvalidation_fraction = 0.5\ngroup = 'User'\n");
  std::filesystem::remove_all(folder.context().cache_folder);

  const Minibatch held = folder.load(data.validation.value(), data.features);
  const Target& target = data.features.schema().targets.front();
  REQUIRE(held.groups.size() == 20);
  for (size_t i = 0; i < held.groups.size(); ++i) {
    const int64_t row = std::lround(target.label_mean + (target.label_scale * held.labels[i]));
    CHECK(held.groups[i] == category_id(fmt::format("u{}", row % 7)));
  }
}

TEST_CASE("naming a group changes nothing that training reads") {
  DataFolder folder;
  folder.write("a.csv", rows_of_users());
  const std::string keys = "train = 'a.csv'\ntask = 'regression'\nvalidation_fraction = 0.5\n";
  CHECK(folder.digest(keys + "group = 'user'\n") == folder.digest(keys));
}

TEST_CASE("a missing group is 0 and gets a warning, and a bad record has no group") {
  DataFolder folder;
  folder.write("a.csv", rows_of_users());
  folder.write("b.csv", "user,x,label\n7,1,1\nbad,1,what\n,1,2\n 7.0,1,3\nNA,1,4\n");
  const TrainingData data = folder.prepare(
      "train = 'a.csv'\nvalidation = 'b.csv'\ntask = 'regression'\nignore = 'user'\n"
      "group = 'user'\nmax_bad_records = 1\n");
  CHECK(folder.load(data.validation.value(), data.features).groups ==
        Groups{category_id("7"), 0, category_id("7"), 0});
  CHECK(contains(folder.warnings, "`data.group` has no value in 2 records"));
}

TEST_CASE("evaluation needs the group's column, and prediction does not") {
  DataFolder folder;
  folder.write("a.csv", rows_of_users());
  folder.write("lacks.csv", "x,label\n1,1\n");
  folder.write("empty.csv", "user,x,label\n,1,1\n");
  const TrainingData data =
      folder.prepare("train = 'a.csv'\ntask = 'regression'\nignore = 'user'\ngroup = 'user'\n");
  const auto refusal = [&](const char* name) {
    return mistake_in(
        [&] { folder.prepare_file(name, data.features, ReadOptions::Use::evaluate); });
  };
  CHECK(contains(refusal("lacks.csv"), "has no column `user`"));
  CHECK(contains(refusal("lacks.csv"), "the training files have it"));
  CHECK(contains(refusal("empty.csv"), "`data.group` has no value in any record"));
  CHECK(folder.prepare_file("lacks.csv", data.features, ReadOptions::Use::predict).records == 1);
}

TEST_CASE("libsvm's qid is a group") {
  DataFolder folder;
  for (const char* name : {"a.svm", "b.svm"}) {
    folder.write(name, "1 qid:4 1:0.5\n0 qid:4 2:1\n1 qid:9 1:2\n0 1:3\n");
  }
  const TrainingData data =
      folder.prepare("train = 'a.svm'\nvalidation = 'b.svm'\ngroup = 'qid'\n");
  CHECK(folder.load(data.validation.value(), data.features).groups ==
        Groups{category_id("4"), category_id("4"), category_id("9"), 0});
}

TEST_CASE("synthetic records fall into groups of about 20, or into as many as the job says") {
  for (const auto& [group, count] : {std::pair("user", 10U), std::pair("synthetic:3", 3U)}) {
    DataFolder folder;
    const TrainingData data = folder.prepare(
        fmt::format("train = 'synthetic:9'\nvalidation = 'synthetic:200'\ngroup = '{}'\n", group));
    const Groups groups = folder.load(data.validation.value(), data.features).groups;
    CHECK(groups.size() == 200);
    CHECK(std::set(groups.begin(), groups.end()).size() == count);
    CHECK(std::ranges::count(groups, 0) == 0);
  }
}

}  // namespace edl::test
