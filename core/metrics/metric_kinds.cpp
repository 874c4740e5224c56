// The built-in metrics by name, and which tasks (binary, regression, ...) each of them suits.
// A Target is a label that the model predicts. A Scored is one minibatch's outputs and labels.
#include "core/metrics/metric_kinds.h"

#include <algorithm>
#include <array>
#include <charconv>

#include <fmt/core.h>

#include "core/schema/label_units.h"

namespace edl {
namespace {

bool has_two_classes(Task task) { return task == Task::binary; }
bool has_classes(Task task) { return task == Task::binary || task == Task::multiclass; }
bool has_numeric_label(Task task) { return task == Task::regression; }
bool has_one_score(Task task) { return task == Task::binary || task == Task::regression; }

struct MetricKind {
  std::string_view name;
  bool (*suits)(Task) = nullptr;
  Metric (*make)(const Target&) = nullptr;
};

constexpr auto metric_kinds = std::to_array<MetricKind>({
    {.name = "accuracy", .suits = has_classes, .make = accuracy_metric},
    {.name = "auc", .suits = has_two_classes, .make = auc_metric},
    {.name = "pr_auc", .suits = has_two_classes, .make = pr_auc_metric},
    {.name = "log_loss", .suits = has_classes, .make = log_loss_metric},
    {.name = "precision", .suits = has_classes, .make = precision_metric},
    {.name = "recall", .suits = has_classes, .make = recall_metric},
    {.name = "f1", .suits = has_classes, .make = f1_metric},
    {.name = "rmse", .suits = has_numeric_label, .make = rmse_metric},
    {.name = "mae", .suits = has_numeric_label, .make = mae_metric},
    {.name = "r2", .suits = has_numeric_label, .make = r2_metric},
    {.name = "gauc", .suits = has_two_classes, .make = gauc_metric},
    {.name = "calibration", .suits = has_one_score, .make = calibration_metric},
    {.name = "normalized_entropy", .suits = has_classes, .make = normalized_entropy_metric},
});

/// The largest K that a top-K metric allows for `target`, or 0 if the metric does not suit it.
int64_t max_k_for_classes(const Target& target) {
  return target.task == Task::multiclass ? target.output_width() : 0;
}

/// K is limited because NDCG keeps a number in memory for each of the top K ranks.
int64_t max_k_for_ndcg(const Target& target) { return has_one_score(target.task) ? 100'000 : 0; }

int64_t max_k_for_items(const Target& target) {
  return target.task == Task::retrieval ? INT32_MAX : 0;
}

/// Metrics whose names are a prefix and a number K, such as `ndcg@10`.
struct TopKKind {
  std::string_view prefix;
  int64_t (*max_k)(const Target&) = nullptr;
  Metric (*make)(const Target&, int64_t k) = nullptr;

  [[nodiscard]] std::optional<int64_t> k_in(std::string_view name) const {
    if (!name.starts_with(prefix)) return std::nullopt;
    int64_t k = 0;
    const auto [end, error] = std::from_chars(name.begin() + prefix.size(), name.end(), k);
    return error == std::errc() && end == name.end() ? std::optional(k) : std::nullopt;
  }
};

constexpr auto top_k_kinds = std::to_array<TopKKind>({
    {.prefix = "top_", .max_k = max_k_for_classes, .make = top_k_metric},
    {.prefix = "ndcg@", .max_k = max_k_for_ndcg, .make = ndcg_metric},
    {.prefix = "recall@", .max_k = max_k_for_items, .make = recall_at_metric},
    {.prefix = "hit_rate@", .max_k = max_k_for_items, .make = hit_rate_metric},
});

}  // namespace

std::optional<Metric> built_in_metric(std::string_view name, const Target& target) {
  for (const TopKKind& kind : top_k_kinds) {
    const int64_t k = kind.k_in(name).value_or(0);
    if (k >= 1 && k <= kind.max_k(target)) return kind.make(target, k);
  }
  const auto* kind = std::ranges::find(metric_kinds, name, &MetricKind::name);
  if (kind == metric_kinds.end() || !kind->suits(target.task)) return std::nullopt;
  return kind->make(target);
}

Metric plugin_metric(const SummedMetric& plugin, const Target& target) {
  Metric metric{.better = plugin.higher_is_better ? Better::higher : Better::lower,
                .sum_count = static_cast<size_t>(plugin.sum_count),
                .add = plugin.add,
                .finish = plugin.finish,
                .from_plugin = true};
  if (target.task != Task::regression) return metric;
  // A plug-in sees a regression's outputs and labels in the label's own units, not standardised.
  metric.add = [add = plugin.add, target](Scored scored, std::span<double> sums) {
    const std::vector<float> outputs = all_in_label_units(target, scored.outputs);
    const std::vector<float> labels = all_in_label_units(target, scored.labels);
    scored.outputs = outputs;
    scored.labels = labels;
    add(scored, sums);
  };
  return metric;
}

bool is_built_in_metric(std::string_view name) {
  return std::ranges::count(metric_kinds, name, &MetricKind::name) > 0 ||
         std::ranges::any_of(top_k_kinds,
                             [&](const TopKKind& kind) { return kind.k_in(name).has_value(); });
}

// The names to suggest to the user for this target.
std::vector<std::string> metric_choices(const Target& target) {
  constexpr int64_t example_k = 5;
  std::vector<std::string> names;
  for (const MetricKind& kind : metric_kinds) {
    if (kind.suits(target.task)) names.emplace_back(kind.name);
  }
  for (const TopKKind& kind : top_k_kinds) {
    const int64_t k = std::min(example_k, kind.max_k(target) - 1);
    if (k > 1) names.push_back(fmt::format("{}{}", kind.prefix, k));
  }
  return names;
}

// The default metrics. `has_groups`: the job groups its records by a column, such as the user.
std::vector<std::string> default_metrics_of_task(Task task, bool has_groups) {
  if (task == Task::retrieval) {
    if (has_groups) return {"recall@10", "recall@100"};
    return {"hit_rate@10", "hit_rate@100"};
  }
  if (task == Task::multiclass) return {"accuracy"};
  if (task == Task::binary) {
    if (has_groups) return {"accuracy", "auc", "gauc"};
    return {"accuracy", "auc"};
  }
  if (has_groups) return {"rmse", "mae", "r2", "ndcg@10"};
  return {"rmse", "mae", "r2"};
}

}  // namespace edl
