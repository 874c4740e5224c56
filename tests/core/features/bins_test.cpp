#include <algorithm>
#include <functional>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "core/features/bin_edges.h"
#include "tests/data_files/reading.h"
#include "tests/support/mistake.h"

namespace edl::test {
namespace {

std::vector<float> edges_of(int records, int64_t bins, int64_t classes,
                            const std::function<LabelledNumber(int)>& record) {
  std::vector<LabelledNumber> sample;
  sample.reserve(records);
  for (int i = 0; i < records; ++i) sample.push_back(record(i));
  return bin_edges(sample, bins, classes);
}

LabelledNumber labelled(int number, int label) {
  return {static_cast<float>(number), static_cast<float>(label)};
}

struct BinnedTable : DataFolder {
  BinnedTable(const std::string& head, int records, const std::function<std::string(int)>& row,
              const std::string& keys = "") {
    std::string text = head;
    for (int i = 0; i < records; ++i) text += row(i) + '\n';
    write("train", text);
    needs.takes_bins = true;
    data = prepare("train = 'train'\n" + keys);
  }

  [[nodiscard]] const std::vector<ColumnBins>& columns() const {
    return data.features.schema().dense.at(0).bins;
  }

  TrainingData data;
};

}  // namespace

TEST_CASE("a column of few values has those as its edges") {
  CHECK(edges_of(300, 8, 2, [](int i) { return labelled(i % 3 * (i % 3), i % 2); }) ==
        std::vector<float>{0, 1, 4});
}

TEST_CASE("edges are quantiles where the label does not change") {
  CHECK(edges_of(101, 4, 0, [](int i) { return labelled(i * i, i % 2); }) ==
        std::vector<float>{0, 625, 2500, 5625, 10000});
}

TEST_CASE("edges flank a change of the label, though few records lie near it") {
  for (const int64_t classes : {0, 2, 3}) {
    const std::vector<float> edges = edges_of(2000, 12, classes, [](int i) {
      const int number = std::max(0, i - 1900);
      return labelled(number, number > 40 && number <= 60 ? 1 : 0);
    });
    CHECK(edges == std::vector<float>{0, 40, 41, 60, 61, 99});
  }
}

TEST_CASE("no bin is so narrow that a float's rounding would show") {
  CHECK(bin_edges({{1, 0}, {1.000001F, 1}, {2, 0}}, 8, 2) == std::vector<float>{1, 2});
}

TEST_CASE("a number's missing flag joins its bins, and each part of a date is a column") {
  const BinnedTable table("day,x,label\n", 120, [](int i) {
    const std::string x = i % 4 == 0 ? "" : std::to_string(i % 2);
    return fmt::format("2021-{:02}-01 {:02}:00,{},{}", 1 + (i % 2), i % 3, x, i % 7 % 2);
  });
  std::vector<std::vector<int64_t>> places;
  for (const ColumnBins& column : table.columns()) {
    places.emplace_back();
    for (const Bin& bin : column) places.back().push_back(bin.dense_index);
  }
  // The trend, three hours, two weekdays, two months, and `x` with its mean as a third value.
  REQUIRE(places.size() == 5);
  CHECK(std::ranges::count(places[0], 0) == std::ssize(places[0]));
  CHECK(std::vector(places.begin() + 1, places.end()) ==
        decltype(places){{1, 2, 3}, {4, 5}, {6, 7}, {8, 8, 9}});
  CHECK(table.columns().back().back().mean == 0.25F);
}

TEST_CASE("held-out records have no part in the bins") {
  const auto row = [](int i) { return fmt::format("{},{}", i * 37 % 100, i % 2); };
  const BinnedTable table("x,label\n", 100, row, "validation_fraction = 0.5");
  const std::vector<float> trained = table.load(table.data).dense[0].values;
  for (const Bin& bin : table.columns().at(0)) {
    CHECK(std::ranges::count(trained, bin.high) == 1);
    double sum = 0;
    for (const float x : trained) sum += std::clamp((x - bin.low) / (bin.high - bin.low), 0.F, 1.F);
    CHECK(bin.mean == doctest::Approx(sum / 50));
  }
}

TEST_CASE("sparse data with few indices is binned as a table of numbers") {
  const BinnedTable table("", 50,
                          [](int i) { return fmt::format("{} {}:{}", i % 2, 1 + (i % 3), i); });
  CHECK(table.columns().size() == 3);
  CHECK(table.data.features.schema().ids.empty());
}

TEST_CASE("stored bins that read another feature's place are refused") {
  const BinnedTable table("x,label\n", 50,
                          [](int i) { return fmt::format("{},{}", i % 5, i % 2); });
  Features::Spec spec = table.data.features.spec();
  spec.inputs[0].bins.at(0).at(0).dense_index = 1;
  CHECK(contains(mistake_in([&] { Features::from_json(Features(spec).to_json()); }), "damaged"));
}

}  // namespace edl::test
