#include <algorithm>
#include <cmath>
#include <tuple>

#include <doctest/doctest.h>

#include "core/base/random.h"
#include "core/metrics/breakdown_collector.h"

namespace edl {
namespace {

Target target_of_classes(size_t classes) {
  return {.task = classes == 2 ? Task::binary : Task::multiclass,
          .classes = std::vector<std::string>(classes, "class")};
}

struct GuessedRecords {
  std::vector<float> outputs;
  std::vector<float> labels;
  std::vector<float> weights;

  void add(const std::vector<float>& output, float label, float weight = 1, int times = 1) {
    for (int time = 0; time < times; ++time) {
      outputs.insert(outputs.end(), output.begin(), output.end());
      labels.push_back(label);
      weights.push_back(weight);
    }
  }

  [[nodiscard]] Breakdown broken_down(const Target& target, size_t minibatch = 64) const {
    BreakdownCollector collector(target);
    const int64_t width = target.output_width();
    for (size_t first = 0; first < labels.size(); first += minibatch) {
      const auto count = static_cast<int64_t>(std::min(minibatch, labels.size() - first));
      const Scored scored{.records = count,
                          .width = width,
                          .outputs = std::span(outputs).subspan(first * width, count * width),
                          .labels = std::span(labels).subspan(first, count),
                          .weights = std::span(weights).subspan(first, count)};
      REQUIRE(collector.add(breakdown_values_of(scored, target)));
    }
    return collector.finish();
  }
};

TEST_CASE("precision and recall follow the weights, threshold by threshold") {
  GuessedRecords records;
  records.add({2}, 1, 1);
  records.add({1}, 0, 4);
  records.add({0.5F}, 1, 0);
  records.add({-1}, 1, 3);
  records.add({-2}, 0, 1);
  const Breakdown breakdown = records.broken_down(target_of_classes(2));

  const NumberRows<3>& curve = breakdown.precision_recall;
  REQUIRE(curve.size() == 2);
  CHECK(std::tie(curve[0][0], curve[0][1]) == std::tuple(0.25, 1.0));
  CHECK(std::tie(curve[1][0], curve[1][1]) == std::tuple(1.0, 0.5));
  const double probability = 1 / (1 + std::exp(1.0));
  CHECK(curve[1][2] < probability);
  CHECK(curve[1][2] > probability - 0.001);
  CHECK(breakdown.confusion == std::vector<std::vector<double>>{{1, 4}, {3, 1}});
  CHECK(breakdown.roc == NumberRows<2>{{0, 0}, {0, 0.25}, {0.8, 0.25}, {0.8, 1}, {1, 1}});
}

TEST_CASE("the confusion matrix follows the target's threshold") {
  GuessedRecords records;
  records.add({-1}, 1);
  records.add({-2}, 0);
  Target target = target_of_classes(2);
  target.threshold = 0.2;
  CHECK(records.broken_down(target).confusion == std::vector<std::vector<double>>{{1, 0}, {0, 1}});
}

TEST_CASE("calibration sets each group's probability against the weight that came true") {
  GuessedRecords records;
  records.add({std::log(0.25F)}, 0, 1, 20);
  records.add({std::log(0.25F)}, 1, 3, 20);
  records.add({std::log(9.0F)}, 1, 1, 20);
  CHECK(records.broken_down(target_of_classes(2)).calibration ==
        NumberRows<3>{{0.2, 0.75, 0.8}, {0.9, 1, 0.2}});
}

TEST_CASE("with many classes, calibration is of the predicted class, and there is no matrix") {
  std::vector<float> logits(101, 0);
  logits[7] = std::log(400.0F);
  GuessedRecords records;
  records.add(logits, 7, 1, 30);
  records.add(logits, 100, 1, 20);
  const Breakdown breakdown = records.broken_down(target_of_classes(101));
  CHECK(breakdown.calibration == NumberRows<3>{{0.8, 0.6, 1}});
  CHECK(breakdown.confusion.empty());
  CHECK(breakdown.precision_recall.empty());
}

TEST_CASE("a rare class still gets a calibration curve, and curves stay short") {
  GuessedRecords records;
  for (int i = 0; i < 100'000; ++i) {
    const float logit = RandomKey(1).normal(i) - 4.5F;
    records.add({logit}, RandomKey(2).uniform(i) < 1 / (1 + std::exp(-logit)) ? 1 : 0);
  }
  const Breakdown breakdown = records.broken_down(target_of_classes(2));
  CHECK(breakdown.calibration.size() == 10);
  for (const auto& [expected, observed, share] : breakdown.calibration) {
    CHECK(std::abs(observed - expected) < 4 * std::sqrt(expected / (share * 100'000)));
  }
  CHECK(breakdown.roc.size() <= 102);
  CHECK(breakdown.precision_recall.size() <= 101);
  CHECK(breakdown.precision_recall.back()[0] == 1);
}

TEST_CASE("residuals are weighted, and in the label's units even far from zero") {
  GuessedRecords records;
  records.add({0}, -1, 1);
  records.add({1}, 2, 3);
  records.add({5}, 100, 0);
  records.add({NAN}, 0, 1);
  const Breakdown breakdown = records.broken_down({.label_mean = 1.7e9, .label_scale = 10});
  CHECK(breakdown.residual_sample == NumberRows<2>{{1.7e9, -10}, {1.7e9 + 10, 10}});
  CHECK(breakdown.residual_bands == NumberRows<4>{{1.7e9 + 7.5, 5, -10, 10}});
  CHECK(breakdown.residual_histogram.front() == std::array{-10.0, -6.0, 0.25});
  CHECK(breakdown.residual_histogram.back() == std::array{6.0, 10.0, 0.75});
}

TEST_CASE("the residuals of very many records are sampled fairly, whatever the minibatches") {
  GuessedRecords records;
  for (int i = 0; i < 200'000; ++i) {
    const float prediction = static_cast<float>(i) / 200'000;
    records.add({prediction}, prediction + (i % 2 == 0 ? 1.0F : -1.0F), i % 2 == 0 ? 3 : 1);
  }
  const Breakdown breakdown = records.broken_down({});
  REQUIRE(breakdown.residual_bands.size() == 16);
  for (size_t band = 0; band < 16; ++band) {
    const double middle = (static_cast<double>(band) + 0.5) / 16;
    CHECK(std::abs(breakdown.residual_bands[band][0] - middle) < 0.01);
    CHECK(std::abs(breakdown.residual_bands[band][1] - 0.5) < 0.06);
  }
  REQUIRE(breakdown.residual_sample.size() == 300);
  const auto heavy =
      std::ranges::count_if(breakdown.residual_sample, [](const auto& at) { return at[1] > 0; });
  CHECK(std::abs(heavy - 225) < 25);
  CHECK(breakdown.residual_histogram.size() == 40);
  CHECK(records.broken_down({}, 1000).residual_bands == breakdown.residual_bands);
}

TEST_CASE("a breakdown of no records, one record or one class has no undefined number") {
  GuessedRecords records;
  CHECK(records.broken_down({}).residual_bands.empty());
  CHECK(records.broken_down(target_of_classes(2)).calibration.empty());
  records.add({0}, 0);
  CHECK(records.broken_down({}).residual_bands == NumberRows<4>{{0, 0, 0, 0}});
  const Breakdown negatives = records.broken_down(target_of_classes(2));
  CHECK(negatives.roc.empty());
  CHECK(negatives.precision_recall.empty());
  CHECK(negatives.calibration == NumberRows<3>{{0.5, 0, 1}});
}

TEST_CASE("breakdown values that do not fit the target are refused") {
  const Target target = target_of_classes(3);
  const std::vector<std::vector<float>> unfit = {{0, 1, 0},     {3, 1, 0, 0},   {0, 1, -1, 0},
                                                 {0, -1, 0, 0}, {0, NAN, 0, 0}, {0, 1, 0, NAN}};
  for (const std::vector<float>& values : unfit) {
    CHECK_FALSE(BreakdownCollector(target).add(values));
  }
  const Target regression;
  CHECK_FALSE(BreakdownCollector(regression).add(std::vector<float>{0, 1, INFINITY, 0}));
}

}  // namespace
}  // namespace edl
