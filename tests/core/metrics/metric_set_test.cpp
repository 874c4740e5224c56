#include "core/metrics/metric_set.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include <doctest/doctest.h>

#include "core/metrics/breakdown_collector.h"
#include "tests/support/mistake.h"
#include "tests/support/reference_table.h"

namespace edl {
namespace {

using Names = std::vector<std::string>;

/// A schema with no classes is a regression's.
Schema schema_with(int64_t classes) {
  Target target{.classes = Names(classes, "class")};
  if (classes > 0) target.task = classes == 2 ? Task::binary : Task::multiclass;
  return {.targets = {target}};
}

struct ScoredData {
  std::vector<float> outputs;
  std::vector<float> labels;
  std::vector<float> weights;
  bool are_probabilities = false;  // If false, the outputs are logits, or a regression's.

  [[nodiscard]] Scored part(size_t first, size_t most) const {
    const size_t count = std::min(most, labels.size() - first);
    const size_t width = outputs.size() / labels.size();
    return {
        .records = static_cast<int64_t>(count),
        .width = static_cast<int64_t>(width),
        .outputs = std::span(outputs).subspan(first * width, count * width),
        .labels = std::span(labels).subspan(first, count),
        .weights = weights.empty() ? std::span(weights) : std::span(weights).subspan(first, count)};
  }
};

/// Probabilities are kept off 0 and 1 as scikit-learn keeps them.
std::vector<float> logits_of(const Scored& scored) {
  constexpr double least = std::numeric_limits<float>::epsilon();
  std::vector<float> logits;
  for (const double output : scored.outputs) {
    const double chance = std::clamp(output, least, 1 - least);
    logits.push_back(
        static_cast<float>(std::log(scored.width == 1 ? chance / (1 - chance) : chance)));
  }
  return logits;
}

/// Scores as a job does: one state per minibatch, merged in order.
MetricValues score_all(const MetricSet& metrics, const ScoredData& data, size_t minibatch = 64) {
  MetricState total = metrics.empty_state();
  for (size_t first = 0; first < data.labels.size(); first += minibatch) {
    MetricState part = metrics.empty_state();
    const Scored scored = data.part(first, minibatch);
    const std::vector<float> logits = logits_of(scored);
    metrics.add(scored, data.are_probabilities ? logits : scored.outputs, 1, part);
    REQUIRE(metrics.merge(part, total));
  }
  return metrics.finish(total);
}

std::optional<double> score_one(const std::string& name, int64_t classes, const ScoredData& data) {
  return score_all(MetricSet({name}, schema_with(classes), {}), data).at(1).second;
}

void check_against_table(const config::Node& expected, int64_t classes, const ScoredData& data) {
  Names names;
  for (const config::Node& metric : expected.children) names.push_back(metric.name);
  const MetricSet metrics(names, schema_with(classes), {});
  for (const size_t minibatch : {1, 7, 64}) {
    const MetricValues values = score_all(metrics, data, minibatch);
    REQUIRE(values.size() == names.size() + 1);
    for (size_t i = 0; i < names.size(); ++i) {
      INFO(expected.name, " ", names[i], " in minibatches of ", minibatch);
      CHECK(values[i + 1].first == names[i]);
      CHECK(values[i + 1].second.value() ==
            doctest::Approx(expected.children[i].real).epsilon(1e-6));
    }
  }
}

}  // namespace

TEST_CASE("every metric equals scikit-learn's, with and without weights, however it is batched") {
  const config::Node reference = test::read_reference_table("metrics.toml");
  REQUIRE(reference.children.size() == 3);
  for (const config::Node& task : reference.children) {
    INFO(task.name);
    const int64_t classes = task.find("classes")->integer;
    ScoredData data{.outputs = test::floats_of(*task.find("outputs")),
                    .labels = test::floats_of(*task.find("labels")),
                    .are_probabilities = classes > 0};
    check_against_table(*task.find("plain"), classes, data);
    data.weights = test::floats_of(*task.find("weights"));
    check_against_table(*task.find("weighted"), classes, data);
  }
}

TEST_CASE("the loss weighs each minibatch by its records' weights") {
  const MetricSet metrics({}, schema_with(0), {});
  const ScoredData data{.outputs = {0, 0, 0, 0}, .labels = {0, 0, 0, 0}, .weights = {1, 2, 1, 0}};
  MetricState metric_state = metrics.empty_state();
  metrics.add(data.part(0, 2), data.part(0, 2).outputs, 1, metric_state);
  metrics.add(data.part(2, 1), data.part(2, 1).outputs, 5, metric_state);
  metrics.add(data.part(3, 1), data.part(3, 1).outputs, NAN,
              metric_state);  // The mean over no weight at all.
  CHECK(metric_state.records == 4);
  CHECK(metrics.finish(metric_state).at(0).second == 2);
}

TEST_CASE("a metric is undefined when the records cannot decide it") {
  const ScoredData negatives{.outputs = {-2, -1}, .labels = {0, 0}};
  for (const char* name : {"auc", "pr_auc", "precision", "recall", "f1"}) {
    CHECK_FALSE(score_one(name, 2, negatives));
  }
  CHECK_FALSE(score_one("auc", 2, {.outputs = {0, 1}, .labels = {0, 1}, .weights = {0, 1}}));
  CHECK_FALSE(score_one(
      "r2", 0, {.outputs = {0, 1, 2}, .labels = std::vector(3, 0.1F), .weights = {0.3F, 1, 7}}));

  const MetricSet metrics({"accuracy", "auc", "f1"}, schema_with(2), {});
  for (const auto& value : metrics.finish(metrics.empty_state())) CHECK_FALSE(value.second);
}

TEST_CASE("an output that is not a number leaves every metric undefined") {
  for (const char* name : {"accuracy", "auc", "pr_auc", "log_loss", "precision", "recall", "f1"}) {
    CHECK_FALSE(score_one(name, 2, {.outputs = {0.9F, NAN, 0.1F}, .labels = {1, 0, 0}}));
  }
  for (const char* name : {"accuracy", "top_2", "log_loss", "f1"}) {
    CHECK_FALSE(score_one(name, 3, {.outputs = {NAN, NAN, NAN}, .labels = {0}}));
  }
  CHECK_FALSE(score_one("rmse", 0, {.outputs = {NAN}, .labels = {0}}));
}

TEST_CASE("equal outputs earn nothing: AUC is a half, and a tie goes to the earlier class") {
  CHECK(score_one("auc", 2, {.outputs = {0.3F, 0.3F, 0.3F}, .labels = {0, 1, 1}}) == 0.5);
  const ScoredData even{.outputs = std::vector(16, 0.25F), .labels = {0, 1, 2, 3}};
  CHECK(score_one("accuracy", 4, even) == 0.25);
  CHECK(score_one("top_1", 4, even) == 0.25);
  CHECK(score_one("top_3", 4, even) == 0.75);
}

TEST_CASE("logits that are too large for their probabilities to differ still rank and cost") {
  for (const float offset : {-300.0F, 300.0F}) {
    const ScoredData sure{.outputs = {offset + 4, offset + 3, offset + 2, offset + 1},
                          .labels = {1, 1, 0, 0}};
    CHECK(score_one("auc", 2, sure) == 1);
    CHECK(score_one("log_loss", 2, sure).value() == doctest::Approx(150).epsilon(0.02));
    const Target target = schema_with(2).targets.front();
    BreakdownCollector collector(target);
    REQUIRE(collector.add(keep_guesses(sure.part(0, 4), target)));
    CHECK(std::ranges::count(collector.finish().roc, std::array{0.0, 1.0}) == 1);
  }
  const ScoredData third{.outputs = {500, 100, 200}, .labels = {2}};
  CHECK(score_one("top_2", 3, third) == 1);
  CHECK(score_one("log_loss", 3, third) == 300);
  CHECK(score_one("accuracy", 2, {.outputs = {1e-9F}, .labels = {1}}) == 1);
}

TEST_CASE("a plug-in's metric is given probabilities, and not logits") {
  Hooks hooks;
  hooks.metrics["first"] = {
      .sum_count = 1,
      .add = [](const Scored& scored, std::span<double> sums) { sums[0] = scored.outputs[0]; },
      .finish = [](std::span<const double> sums) { return std::optional(sums[0]); }};
  const ScoredData data{.outputs = {0.25F}, .labels = {1}, .are_probabilities = true};
  CHECK(score_all(MetricSet({"first"}, schema_with(2), hooks), data).at(1).second == 0.25);
}

TEST_CASE("a regression's errors are exact however large its labels are") {
  const MetricSet metrics({}, {.targets = {{.label_mean = 1.7e9, .label_scale = 8}}}, {});
  CHECK(score_all(metrics, {.outputs = {0.5F, -0.25F}, .labels = {0.25F, 0}}) ==
        MetricValues{{"loss", 1}, {"rmse", 2}, {"mae", 2}, {"r2", -3}});
}

TEST_CASE("a plug-in's metric is given a regression in the label's own units") {
  Hooks hooks;
  hooks.metrics["product"] = {
      .sum_count = 1,
      .add = [](const Scored& scored,
                std::span<double> sums) { sums[0] = scored.outputs[0] * scored.labels[0]; },
      .finish = [](std::span<const double> sums) { return std::optional(sums[0]); }};
  const MetricSet metrics({"product"}, {.targets = {{.label_mean = 100, .label_scale = 10}}},
                          hooks);
  CHECK(score_all(metrics, {.outputs = {1}, .labels = {-1}}).at(1).second == 110 * 90);
}

TEST_CASE("a set is the loss and the task's usual metrics, or else those named, each once") {
  CHECK(MetricSet({}, schema_with(2), {}).names() == Names{"loss", "accuracy", "auc"});
  CHECK(MetricSet({}, schema_with(3), {}).names() == Names{"loss", "accuracy"});
  CHECK(MetricSet({}, schema_with(0), {}).names() == Names{"loss", "rmse", "mae", "r2"});

  const MetricSet named({"AUC", "loss", "log_loss", "auc"}, schema_with(2), {});
  CHECK(named.names() == Names{"loss", "auc", "log_loss"});
  CHECK(named.higher_is_better("auc"));
  CHECK_FALSE(named.higher_is_better("log_loss"));
  CHECK_FALSE(named.higher_is_better("loss"));
}

TEST_CASE("a plug-in's metric gets sums of its own") {
  Hooks hooks;
  hooks.metrics["count"] = {
      .sum_count = 1,
      .higher_is_better = false,
      .add = [](const Scored& scored,
                std::span<double> sums) { sums[0] += static_cast<double>(scored.records); },
      .finish = [](std::span<const double> sums) { return std::optional(sums[0]); }};
  const MetricSet metrics({"mae", "count", "rmse"}, schema_with(0), hooks);

  const MetricValues values = score_all(metrics, {.outputs = {2, 2, 2}, .labels = {0, 0, 0}}, 2);
  CHECK(values == MetricValues{{"loss", 1}, {"mae", 2}, {"count", 3}, {"rmse", 2}});
  CHECK_FALSE(metrics.higher_is_better("count"));
}

TEST_CASE("a state of another shape is refused, and changes nothing") {
  const MetricSet metrics({}, schema_with(2), {});
  const std::vector<double> ones(metrics.empty_state().sums.size(), 1);
  const std::vector<MetricState> strangers = {{.records = 1, .sums = {1}},
                                              {.records = -1, .sums = ones},
                                              {.records = 1, .sums = ones, .scores = {1}},
                                              {.records = 1, .sums = ones, .scores = {1, 1, 1, 1}}};
  MetricState total = metrics.empty_state();
  for (const MetricState& stranger : strangers) CHECK_FALSE(metrics.merge(stranger, total));
  CHECK(total.records == 0);
  CHECK(total.sums == metrics.empty_state().sums);
  CHECK(total.scores.empty());
}

TEST_CASE("unknown and unsuitable metrics are reported together, with the choices") {
  const std::string message = test::mistake_in(
      [] { return MetricSet({"acuracy", "auc", "top_4", "top_0", "rmse"}, schema_with(3), {}); });
  INFO(message);
  CHECK(test::contains(message, "did you mean `accuracy`?"));
  for (const std::string name : {"auc", "top_4", "top_0", "rmse"}) {
    CHECK(test::contains(message, "`" + name + "` does not suit a task with 3 classes"));
  }
  CHECK(test::contains(message, "`top_2`"));
}

}  // namespace edl
