#include "core/metrics/metric_set.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/schema/label_units.h"

namespace edl {
namespace {

/// The first sums of every MetricState.
enum CommonSum : uint8_t { weighted_loss, total_weight, nan_outputs, common_sums };

enum class Suits : uint8_t { classes, two_classes, numbers };

struct MetricKind {
  std::string_view name;
  Suits suits = Suits::classes;
  Metric (*make)(const Target&) = nullptr;

  [[nodiscard]] bool fits(Task task) const {
    if (suits == Suits::two_classes) return task == Task::binary;
    return (suits == Suits::numbers) == (task == Task::regression);
  }
};

constexpr auto metric_kinds = std::to_array<MetricKind>({
    {.name = "accuracy", .suits = Suits::classes, .make = accuracy_metric},
    {.name = "auc", .suits = Suits::two_classes, .make = auc_metric},
    {.name = "pr_auc", .suits = Suits::two_classes, .make = pr_auc_metric},
    {.name = "log_loss", .suits = Suits::classes, .make = log_loss_metric},
    {.name = "precision", .suits = Suits::classes, .make = precision_metric},
    {.name = "recall", .suits = Suits::classes, .make = recall_metric},
    {.name = "f1", .suits = Suits::classes, .make = f1_metric},
    {.name = "rmse", .suits = Suits::numbers, .make = rmse_metric},
    {.name = "mae", .suits = Suits::numbers, .make = mae_metric},
    {.name = "r2", .suits = Suits::numbers, .make = r2_metric},
});

std::vector<std::string> usual_metrics(Task task) {
  if (task == Task::regression) return {"rmse", "mae", "r2"};
  if (task == Task::binary) return {"accuracy", "auc"};
  return {"accuracy"};
}

/// The k of `top_k`.
std::optional<int64_t> top_count(std::string_view name) {
  constexpr std::string_view prefix = "top_";
  if (!name.starts_with(prefix)) return std::nullopt;
  int64_t k = 0;
  const auto [end, error] = std::from_chars(name.begin() + prefix.size(), name.end(), k);
  return error == std::errc() && end == name.end() ? std::optional(k) : std::nullopt;
}

std::vector<std::string> metric_choices(const Target& target, const Hooks& hooks) {
  std::vector<std::string> names = {"loss"};
  for (const MetricKind& kind : metric_kinds) {
    if (kind.fits(target.task)) names.emplace_back(kind.name);
  }
  if (target.output_width() > 2) {
    names.push_back(fmt::format("top_{}", std::min<int64_t>(5, target.output_width() - 1)));
  }
  for (const auto& entry : hooks.metrics) names.push_back(entry.first);
  return names;
}

std::optional<Metric> built_in_metric(std::string_view name, const Target& target) {
  if (const std::optional<int64_t> k = top_count(name)) {
    const bool fits = target.task == Task::multiclass && *k >= 1 && *k <= target.output_width();
    return fits ? std::optional(top_k_metric(*k)) : std::nullopt;
  }
  const auto* kind = std::ranges::find(metric_kinds, name, &MetricKind::name);
  if (kind == metric_kinds.end() || !kind->fits(target.task)) return std::nullopt;
  return kind->make(target);
}

Diagnostic refused_metric(const std::string& written, const Target& target, const Hooks& hooks) {
  const std::string name = lowercase(written);
  const std::vector<std::string> choices = metric_choices(target, hooks);
  Diagnostic mistake{.code = "invalid_job",
                     .message = "unknown metric " + backticked(written),
                     .hint = suggestion(name, choices),
                     .key = "model.metrics"};
  if (top_count(name) ||
      std::ranges::find(metric_kinds, name, &MetricKind::name) != metric_kinds.end()) {
    const std::string task = target.task == Task::regression
                                 ? "a regression"
                                 : fmt::format("a task with {} classes", target.classes.size());
    mistake.message = fmt::format("the metric {} does not suit {}", backticked(written), task);
    mistake.hint = fmt::format("choose among {}, or set `data.task`", listed(choices));
  }
  return mistake;
}

SummedMetric with_label_units(SummedMetric plugged, const Target& target) {
  if (target.task != Task::regression) return plugged;
  plugged.add = [add = plugged.add, target](Scored scored, std::span<double> sums) {
    const std::vector<float> outputs = as_plugins_see(target, scored.outputs);
    const std::vector<float> labels = as_plugins_see(target, scored.labels);
    scored.outputs = outputs;
    scored.labels = labels;
    add(scored, sums);
  };
  return plugged;
}

std::optional<double> if_finite(std::optional<double> value) {
  return value && std::isfinite(*value) ? value : std::nullopt;
}

}  // namespace

MetricSet::MetricSet(const std::vector<std::string>& names, const Schema& schema,
                     const Hooks& hooks)
    : class_weights_(schema.targets.front().class_weights), sum_count_(common_sums) {
  const Target& target = schema.targets.front();
  Problems problems;
  for (const std::string& written : names.empty() ? usual_metrics(target.task) : names) {
    const std::string name = lowercase(written);
    if (name == "loss") continue;
    if (const auto plugged = hooks.metrics.find(written); plugged != hooks.metrics.end()) {
      include(written, {.summed = with_label_units(plugged->second, target)}, /*from_plugin=*/true);
    } else if (std::optional<Metric> metric = built_in_metric(name, target)) {
      include(name, std::move(*metric), /*from_plugin=*/false);
    } else {
      problems.errors.push_back(refused_metric(written, target, hooks));
    }
  }
  problems.throw_if_errors();
}

void MetricSet::include(std::string name, Metric metric, bool from_plugin) {
  if (find(name) != nullptr) return;
  keeps_scores_ = keeps_scores_ || metric.rank != nullptr;
  const size_t first_sum = std::exchange(sum_count_, sum_count_ + metric.summed.sum_count);
  members_.push_back({.name = std::move(name),
                      .metric = std::move(metric),
                      .first_sum = first_sum,
                      .from_plugin = from_plugin});
}

const MetricSet::Member* MetricSet::find(std::string_view name) const {
  const auto member = std::ranges::find(members_, name, &Member::name);
  return member != members_.end() ? &*member : nullptr;
}

std::vector<std::string> MetricSet::names() const {
  std::vector<std::string> names = {"loss"};
  for (const Member& member : members_) names.push_back(member.name);
  return names;
}

bool MetricSet::higher_is_better(std::string_view name) const {
  const Member* member = find(name);
  return member != nullptr && member->metric.summed.higher_is_better;
}

MetricState MetricSet::empty_state() const { return {.sums = std::vector<double>(sum_count_)}; }

void MetricSet::add(const Scored& scored, std::span<const float> logits, double loss,
                    MetricState& metric_state) const {
  EDL_ASSERT(metric_state.sums.size() == sum_count_);
  if (scored.records == 0) return;
  metric_state.records += scored.records;

  double weight = 0;
  for (int64_t index = 0; index < scored.records; ++index) {
    const ScoredRecord record(scored, index);
    weight += record.weight * (class_weights_.empty() ? 1 : class_weights_[record.true_class()]);
  }
  if (weight > 0) metric_state.sums[weighted_loss] += loss * weight;
  metric_state.sums[total_weight] += weight;
  for (const float output : scored.outputs)
    metric_state.sums[nan_outputs] += std::isnan(output) ? 1 : 0;

  Scored with_logits = scored;
  with_logits.outputs = logits;
  if (keeps_scores_) keep_scores(with_logits, metric_state.scores);
  for (const Member& member : members_) {
    if (member.metric.rank != nullptr) continue;
    const SummedMetric& summed = member.metric.summed;
    summed.add(member.from_plugin ? scored : with_logits,
               std::span(metric_state.sums).subspan(member.first_sum, summed.sum_count));
  }
}

bool MetricSet::merge(const MetricState& part, MetricState& total) const {
  int64_t records = 0;
  if (part.records < 0 || __builtin_add_overflow(total.records, part.records, &records)) {
    return false;
  }
  const size_t most_scored = keeps_scores_ ? part.records : 0;
  if (part.scores.size() % 2 != 0 || part.scores.size() / 2 > most_scored) return false;
  if (part.sums.size() != sum_count_) return false;

  EDL_ASSERT(total.sums.size() == sum_count_);
  total.records = records;
  for (size_t i = 0; i < sum_count_; ++i) total.sums[i] += part.sums[i];
  total.scores.insert(total.scores.end(), part.scores.begin(), part.scores.end());
  return true;
}

MetricValues MetricSet::finish(const MetricState& metric_state) const {
  EDL_ASSERT(metric_state.sums.size() == sum_count_);
  const std::span<const double> sums = metric_state.sums;
  MetricValues values = {{"loss", if_finite(ratio_of(sums[weighted_loss], sums[total_weight]))}};
  for (const auto& [name, metric, first_sum, from_plugin] : members_) {
    std::optional<double> value;
    if (metric_state.records > 0 && sums[nan_outputs] == 0) {
      value = metric.rank != nullptr
                  ? metric.rank(metric_state.scores)
                  : metric.summed.finish(sums.subspan(first_sum, metric.summed.sum_count));
    }
    values.emplace_back(name, if_finite(value));
  }
  return values;
}

}  // namespace edl
