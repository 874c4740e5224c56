#include <algorithm>
#include <cmath>
#include <functional>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "core/base/random.h"
#include "tests/data_files/reading.h"
#include "tests/support/mistake.h"

namespace edl::test {
namespace {

/// A fitted table of one column `x`, in which record i holds `cell(i)`.
struct OneColumn : DataFolder {
  OneColumn(int records, const std::function<double(int)>& cell, const std::string& keys = "") {
    std::string text = "x,label\n";
    for (int i = 0; i < records; ++i) text += fmt::format("{},{}\n", cell(i), i % 2);
    write("train", text);
    data = prepare("train = 'train'\n" + keys);
  }

  [[nodiscard]] std::vector<float> values() const { return load(data).dense[0].values; }

  float value_of(const std::string& cell) {
    write("test", "x,label\n" + cell + ",0\n");
    return load(prepare_file("test", data.features, ReadOptions::Use::evaluate), data.features)
        .dense[0]
        .values[0];
  }

  TrainingData data;
};

double unit_draw(int i) { return RandomKey().uniform(i); }

}  // namespace

TEST_CASE("sentinels, rare or frequent, leave their column its spread and stay its extremes") {
  for (const int period : {1000, 5}) {
    OneColumn table(1000, [&](int i) {
      if (i == 1) return -1e30;
      return i % period == 0 ? 999999 : unit_draw(i);
    });
    CHECK(table.value_of("1") - table.value_of("0") > 2);
    CHECK(table.value_of("999999") > table.value_of("1"));
    CHECK(table.value_of("-1e30") < table.value_of("0"));
    CHECK(std::ranges::all_of(table.values(), [](float value) { return std::abs(value) < 3; }));
    CHECK(contains(table.warnings, "`x` lie far from all the others"));
  }
}

TEST_CASE("a sentinel is found in a column that is mostly zeros, and in a flag") {
  OneColumn sparse(2000, [](int i) {
    if (i == 1) return 999999;
    return i % 100 == 0 ? 1000 + i : 0;
  });
  CHECK(sparse.value_of("2900") - sparse.value_of("1000") > 5);
  OneColumn flag(100, [](int i) { return i == 1 ? 999999 : i % 2; });
  CHECK(flag.value_of("1") - flag.value_of("0") > 1.9);
}

TEST_CASE("a long tail, a sparse column and a second cluster are only standardised") {
  const std::vector<std::function<double(int)>> columns = {
      [](int i) { return std::exp(20 * unit_draw(i) * unit_draw(i)); },
      [](int i) { return i % 200 == 0 ? 50000 + i : 0; }, [](int i) { return i == 7 ? 1e6 : 0; },
      [](int i) { return unit_draw(i) + (i % 4 == 0 ? 5000 : 0); }};
  for (const auto& cell : columns) {
    const OneColumn table(2000, cell);
    const Feature& feature = table.data.features.spec().inputs[0];
    const std::vector<float> values = table.values();
    double worst = 0;
    for (int i = 0; i < 2000; ++i) {
      worst = std::max(worst, std::abs(values[i] - ((cell(i) - feature.mean) / feature.scale)));
    }
    CHECK(worst < 1e-4);
    CHECK(table.warnings == "");
  }
}

TEST_CASE("an outlier that training never saw, or a fill far out, stays near the others") {
  OneColumn table(100, unit_draw, "[features.x]\nfill = -999");
  for (const char* cell : {"999999", "-3e38", "NA"}) CHECK(std::abs(table.value_of(cell)) < 3);
  CHECK(table.value_of("NA") < table.value_of("0"));
  CHECK(table.value_of("5") - table.value_of("4") ==
        doctest::Approx(table.value_of("1") - table.value_of("0")));
}

TEST_CASE("large values that recur stay apart, and a value that training never saw extrapolates") {
  for (const double large : {50, 5000}) {
    OneColumn table(1000, [&](int i) {
      if (i % 33 < 2) return large * (1 + (i % 33));
      return 1.0 + (i % 3);
    });
    const float step = table.value_of(fmt::format("{}", large)) - table.value_of("0");
    for (const int times : {2, 40}) {
      CHECK(table.value_of(fmt::format("{}", times * large)) - table.value_of("0") ==
            doctest::Approx(static_cast<float>(times) * step).epsilon(1e-3));
    }
    CHECK(table.warnings == "");
  }
}

TEST_CASE("a column without a transform keeps its outliers") {
  OneColumn table(
      100, [](int i) { return i == 1 ? 999999 : i % 7; }, "[features.x]\ntransform = 'none'");
  CHECK(table.values()[1] == 999999);
}

TEST_CASE("a sentinel does not flatten a libsvm index that is read as a number") {
  DataFolder folder;
  folder.needs.takes_ids = false;
  std::string text = "1 1:999999\n";
  for (int i = 1; i <= 20; ++i) text += fmt::format("{} 1:{}\n", i % 2, i);
  folder.write("train", text);
  const std::vector<float> values = folder.load(folder.prepare("train = 'train'")).dense[0].values;
  CHECK(values[0] == 1.25F);
  CHECK(values[20] == 1);
}

TEST_CASE("outliers are fitted alike on any number of threads") {
  std::string text = "x,label\n";
  for (int i = 0; i < 140'000; ++i)
    text += fmt::format("{},{}\n", i % 60'000 == 0 ? 1e9 + i : i % 977, i % 2);
  const auto fitted = [&](int threads) {
    DataFolder folder;
    folder.threads = threads;
    folder.write("train", text);
    const Features features = folder.prepare("train = 'train'").features;
    CHECK(features.spec().inputs[0].scale < 300);
    return features.to_json();
  };
  CHECK(fitted(1) == fitted(3));
}

}  // namespace edl::test
