#include "core/metrics/metric_set.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include <doctest/doctest.h>

#include "core/base/random.h"
#include "core/metrics/breakdown_collector.h"
#include "core/metrics/metric_collector.h"
#include "tests/support/memory_file_system.h"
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
  std::vector<uint64_t> groups;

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

struct Batching {
  size_t minibatch = 64;
  int64_t sorted_bytes = 1 << 20;
  bool wants_constant = false;  // Gives the constant predictor's values in place of the model's.
};

std::vector<LabelShare> shares_in(const ScoredData& data) {
  std::map<float, double> weights;
  double total = 0;
  for (size_t i = 0; i < data.labels.size(); ++i) {
    const double weight = data.weights.empty() ? 1 : data.weights[i];
    if (weight > 0) weights[data.labels[i]] += weight;
    total += weight;
  }
  std::vector<LabelShare> shares;
  shares.reserve(weights.size());
  for (const auto& [label, weight] : weights) shares.push_back({label, weight / total});
  return shares;
}

/// Scores as a job does, a minibatch at a time. Every minibatch has the loss 1.
MetricValues score_all(const MetricSet& set, const ScoredData& data, Batching batching = {}) {
  const TargetMetrics& metrics = set.of_target(0);
  test::MemoryFileSystem files;
  SortSpace space(files, "/cache", batching.sorted_bytes);
  MetricCollector collector(metrics, space);
  for (size_t first = 0; first < data.labels.size(); first += batching.minibatch) {
    const Scored scored = data.part(first, batching.minibatch);
    std::vector<float> logits(scored.outputs.begin(), scored.outputs.end());
    if (data.are_probabilities) logits = logits_of(scored);
    const std::vector<double> sums = metrics.sums_of(scored, logits, 1);
    MetricPart part{.sums = sums, .labels = scored.labels, .weights = scored.weights};
    if (metrics.needs_global_ranking() || metrics.needs_ranking_per_group()) part.scores = logits;
    if (metrics.needs_ranking_per_group())
      part.groups = std::span(data.groups).subspan(first, scored.records);
    REQUIRE(collector.add(part));
  }
  MetricValues values = {{"loss", ratio_of(collector.weighted_loss(), collector.loss_weight())}};
  for (size_t i = 0; const MetricValue& value : collector.finish(shares_in(data))) {
    values.emplace_back(metrics.metrics()[i++].name,
                        batching.wants_constant ? value.constant : value.model);
  }
  return values;
}

std::optional<double> score_one(const std::string& name, int64_t classes, const ScoredData& data) {
  return score_all(MetricSet({name}, schema_with(classes), {}, /*has_groups=*/true), data)
      .at(1)
      .second;
}

ScoredData data_of(const config::Node& task) {
  const std::vector<int64_t> groups = test::integers_of(*task.find("groups"));
  return {.outputs = test::floats_of(*task.find("outputs")),
          .labels = test::floats_of(*task.find("labels")),
          .are_probabilities = task.find("classes")->integer > 0,
          .groups = {groups.begin(), groups.end()}};
}

MetricSet metrics_of(const config::Node& expected, int64_t classes) {
  Names names;
  for (const config::Node& metric : expected.children) names.push_back(metric.name);
  return {names, schema_with(classes), {}, /*has_groups=*/true};
}

/// Each record's outputs are the mean label, or the shares of the classes.
std::vector<float> constant_outputs(const ScoredData& data, int64_t classes) {
  const std::vector<LabelShare> shares = shares_in(data);
  std::vector<float> one = {static_cast<float>(mean_label(shares))};
  if (classes > 2) {
    one.assign(classes, 0);
    for (const auto [label, share] : shares)
      one[static_cast<size_t>(label)] = static_cast<float>(share);
  }
  std::vector<float> all;
  for (size_t i = 0; i < data.labels.size(); ++i) all.insert(all.end(), one.begin(), one.end());
  return all;
}

Schema click_and_rating() {
  return {.targets = {
              {.name = "click", .task = Task::binary, .classes = {"0", "1"}, .task_name = "click"},
              {.name = "stars", .task_name = "stars"}}};
}

void check_against_table(const config::Node& expected, int64_t classes, const ScoredData& data) {
  const MetricSet metrics = metrics_of(expected, classes);
  for (const Batching batching : {Batching{1, 1 << 20}, Batching{7, 200}, Batching{64, 1}}) {
    const MetricValues values = score_all(metrics, data, batching);
    REQUIRE(values.size() == expected.children.size() + 1);
    for (size_t i = 1; const config::Node& metric : expected.children) {
      INFO(expected.name, " ", metric.name, " in minibatches of ", batching.minibatch);
      CHECK(values[i].first == metric.name);
      CHECK(values[i++].second.value() == doctest::Approx(metric.real).epsilon(1e-6));
    }
  }
}

}  // namespace

TEST_CASE("every metric equals scikit-learn's, with and without weights, however it is batched") {
  const config::Node reference = test::read_reference_table("metrics.toml");
  REQUIRE(reference.children.size() == 4);
  for (const config::Node& task : reference.children) {
    INFO(task.name);
    const int64_t classes = task.find("classes")->integer;
    ScoredData data = data_of(task);
    check_against_table(*task.find("plain"), classes, data);
    data.weights = test::floats_of(*task.find("weights"));
    check_against_table(*task.find("weighted"), classes, data);
  }
}

TEST_CASE("the constant predictor's values are those of a model that gives the constant") {
  for (const config::Node& task : test::read_reference_table("metrics.toml").children) {
    const int64_t classes = task.find("classes")->integer;
    const MetricSet metrics = metrics_of(*task.find("weighted"), classes);
    ScoredData data = data_of(task);
    data.weights = test::floats_of(*task.find("weights"));
    const MetricValues claimed = score_all(metrics, data, {.wants_constant = true});
    data.outputs = constant_outputs(data, classes);
    for (size_t i = 0; const auto& value : score_all(metrics, data)) {
      INFO(task.name, " ", value.first);
      CHECK(claimed[i++].second.value_or(-1) ==
            doctest::Approx(value.second.value_or(-1)).epsilon(1e-5));
    }
  }
}

TEST_CASE("ranking metrics have the same bits however many of the scores go to disk") {
  ScoredData data;
  for (int i = 0; i < 3000; ++i) {
    data.outputs.push_back(std::round(8 * RandomKey(1).normal(i)));
    data.labels.push_back(data.outputs.back() > 8 * RandomKey(2).normal(i) ? 1 : 0);
    data.weights.push_back(std::exp(9 * RandomKey(3).normal(i)));
    data.groups.push_back(mix_bits(RandomKey(4).below(i, i % 2 == 0 ? 3 : 500)));
  }
  const MetricSet metrics({"auc", "pr_auc", "gauc", "ndcg@4"}, schema_with(2), {},
                          /*has_groups=*/true);
  const MetricValues in_memory = score_all(metrics, data);
  for (const auto& value : in_memory) CHECK(value.second);
  for (const int64_t bytes : {1, 1000, 48'000}) {
    CHECK(score_all(metrics, data, {.sorted_bytes = bytes}) == in_memory);
  }
}

TEST_CASE("a standardised label of 0 is no gain, and a negative label is none either") {
  const Target grade{.label_mean = 0.7, .label_scale = 1.3};
  const MetricSet metrics({"ndcg@1", "calibration"}, {.targets = {grade}}, {}, /*has_groups=*/true);
  const auto standardised = [&](std::vector<float> values) {
    for (float& value : values)
      value = static_cast<float>((value - grade.label_mean) / grade.label_scale);
    return values;
  };
  ScoredData data{.outputs = standardised({2, 1, 2, 1, 2, 1}),
                  .labels = standardised({0, 0, 1, 4, -2, 0}),
                  .groups = {1, 1, 2, 2, 3, 3}};
  const MetricValues values = score_all(metrics, data);
  CHECK(values.at(1).second.value() == doctest::Approx(0.25));
  CHECK(values.at(2).second.value() == doctest::Approx(3));

  data.labels = standardised(std::vector<float>(6));
  CHECK(score_all(metrics, data) == MetricValues{{"loss", 1}, {"ndcg@1", {}}, {"calibration", {}}});
}

TEST_CASE("a minibatch's loss counts by its records' weights, and not at all without any") {
  const MetricSet set({}, schema_with(0), {});
  const ScoredData data{.outputs = {0, 0, 0}, .labels = {0, 0, 0}, .weights = {1, 2, 0}};
  const auto weighted_loss = [&](const Scored& scored, double loss) {
    return set.of_target(0).sums_of(scored, scored.outputs, loss)[TargetMetrics::weighted_loss];
  };
  CHECK(weighted_loss(data.part(0, 2), 5) == 15);
  CHECK(weighted_loss(data.part(2, 1), NAN) == 0);
}

TEST_CASE("a metric is undefined when the records cannot decide it") {
  const ScoredData negatives{.outputs = {-2, -1}, .labels = {0, 0}, .groups = {1, 1}};
  for (const char* name : {"auc", "pr_auc", "precision", "recall", "f1", "gauc", "ndcg@5",
                           "calibration", "normalized_entropy"}) {
    CHECK_FALSE(score_one(name, 2, negatives));
  }
  CHECK_FALSE(score_one("gauc", 2,
                        {.outputs = {0, 1, 2, 3}, .labels = {0, 1, 0, 1}, .groups = {1, 2, 0, 0}}));
  CHECK_FALSE(score_one("auc", 2, {.outputs = {0, 1}, .labels = {0, 1}, .weights = {0, 1}}));
  CHECK_FALSE(score_one(
      "r2", 0, {.outputs = {0, 1, 2}, .labels = std::vector(3, 0.1F), .weights = {0.3F, 1, 7}}));

  const MetricSet metrics({"accuracy", "auc", "f1"}, schema_with(2), {});
  for (const auto& value : score_all(metrics, {})) CHECK_FALSE(value.second);
}

TEST_CASE("an output that is not a number leaves every metric undefined") {
  for (const char* name :
       {"accuracy", "auc", "pr_auc", "log_loss", "precision", "recall", "f1", "gauc", "ndcg@2"}) {
    CHECK_FALSE(score_one(
        name, 2, {.outputs = {0.9F, NAN, 0.1F}, .labels = {1, 0, 0}, .groups = {1, 1, 1}}));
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
    REQUIRE(collector.add(breakdown_values_of(sure.part(0, 4), target)));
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
  CHECK(named.better("auc") == Better::higher);
  CHECK(named.better("log_loss") == Better::lower);
  CHECK(named.better("loss") == Better::lower);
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

  const MetricValues values =
      score_all(metrics, {.outputs = {2, 2, 2}, .labels = {0, 0, 0}}, {.minibatch = 2});
  CHECK(values == MetricValues{{"loss", 1}, {"mae", 2}, {"count", 3}, {"rmse", 2}});
  CHECK(metrics.better("count") == Better::lower);
}

TEST_CASE("a calibration is better the nearer it is to 1, from either side") {
  const MetricSet metrics({"calibration"}, schema_with(2), {});
  CHECK(metrics.higher_is_better_value("calibration", 0.9) >
        metrics.higher_is_better_value("calibration", 1.2));
  CHECK(metrics.higher_is_better_value("calibration", 1.1) >
        metrics.higher_is_better_value("calibration", 0.8));
}

TEST_CASE("a task gets its own metrics and the job's that suit it, or else its usual ones") {
  Schema schema = click_and_rating();
  CHECK(MetricSet({"auc"}, schema, {}).names() == Names{"loss", "click.loss", "click.auc",
                                                        "stars.loss", "stars.rmse", "stars.mae",
                                                        "stars.r2"});
  schema.targets[0].metrics = {"f1"};
  const MetricSet metrics({"calibration", "stars.ndcg@3"}, schema, {}, /*has_groups=*/true);
  CHECK(metrics.names() == Names{"loss", "click.loss", "click.f1", "click.calibration",
                                 "stars.loss", "stars.calibration", "stars.ndcg@3"});
  CHECK(metrics.better("click.f1") == Better::higher);
  CHECK(metrics.better("click.loss") == Better::lower);
}

TEST_CASE("a multi-label column's name stands for all of its labels") {
  Schema schema = click_and_rating();
  schema.targets[1] = schema.targets[0];
  schema.targets[0].name = "click.ad";
  schema.targets[1].name = "click.link";
  CHECK(MetricSet({"click.auc", "click.link.f1"}, schema, {}).names() ==
        Names{"loss", "click.loss", "click.auc", "click.f1", "click.ad.loss", "click.ad.auc",
              "click.link.loss", "click.link.auc", "click.link.f1"});
}

TEST_CASE("a metric that suits no task is refused, with the key that can mend it") {
  Schema schema = click_and_rating();
  schema.targets[1].metrics = {"auc"};
  const std::string message =
      test::mistake_in([&] { return MetricSet({"top_2", "click.r2"}, schema, {}); });
  INFO(message);
  CHECK(test::contains(message, "or set `task.stars.type`"));
  CHECK(test::contains(message, "`top_2` suits none of the tasks"));
  CHECK(test::contains(message, "`click.r2` names no task that the metric suits"));
}

TEST_CASE("a part of another shape is refused, and changes nothing") {
  const MetricSet set({}, schema_with(2), {}, /*has_groups=*/true);
  test::MemoryFileSystem files;
  SortSpace space(files, "/cache", 1000);
  MetricCollector collector(set.of_target(0), space);
  const std::vector<double> sums(set.of_target(0).sum_count(), 1);
  const std::vector<float> two = {1, 1};
  const std::vector<uint64_t> groups = {1, 1};
  const MetricPart fitting{
      .sums = sums, .labels = two, .weights = two, .scores = two, .groups = groups};
  std::vector<MetricPart> strangers(4, fitting);
  strangers[0].sums = fitting.sums.first(1);
  strangers[1].weights = fitting.weights.first(1);
  strangers[2].scores = {};
  strangers[3].groups = {};
  for (const MetricPart& stranger : strangers) CHECK_FALSE(collector.add(stranger));
  CHECK(collector.loss_weight() == 0);
  CHECK(collector.add(fitting));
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
