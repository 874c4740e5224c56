#include "core/master/constant_predictor.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/base/mapped.h"
#include "core/base/maths.h"
#include "core/graph/label_link.h"
#include "core/graph/losses.h"

namespace edl {
namespace {

/// A bin joins the labels whose distances from the origin differ only in these last bits. That
/// bounds the number of bins, and changes a variance by less than a float's rounding.
constexpr unsigned dropped_label_bits = 12;

struct WeightedLabel {
  float label = 0;
  float weight = 0;

  auto operator<=>(const WeightedLabel&) const = default;
};

/// The mean label, or the logits of the classes' shares.
std::vector<float> constant_logits(const Target& target, const std::vector<WeightedLabel>& labels) {
  constexpr float logit_of_no_share = -1000;
  double total = 0;
  double sum = 0;
  for (const auto [label, weight] : labels) {
    total += weight;
    sum += static_cast<double>(weight) * label;
  }
  if (target.task == Task::regression) return {static_cast<float>(sum / total)};
  std::vector<float> logits(target.classes.size(), logit_of_no_share);
  for (const auto [label, weight] : labels) {
    logits[static_cast<size_t>(label)] = static_cast<float>(maths::log(weight / total));
  }
  if (target.task == Task::binary) return {logits[1] - logits[0]};
  return logits;
}

/// A built-in loss takes all the labels at once.
std::vector<float> losses_at(const Plan& plan, std::span<const float> logits,
                             std::span<const float> labels) {
  if (plan.model.has_softplus_link(0)) {
    const Target& target = plan.features.schema().targets.front();
    const float output = output_for_prediction(target, logits[0]);
    return losses_of_constant(poisson_loss(target), {&output, 1}, labels);
  }
  const std::vector<LossKind> built_in = built_in_losses();
  const auto loss = std::ranges::find(built_in, plan.model.loss(0), &LossKind::name);
  if (loss != built_in.end()) return losses_of_constant(*loss, logits, labels);
  return mapped(labels, [&](float label) -> float { return plan.model.loss_of(0, logits, label); });
}

/// The loss weights classes and replaces outlying labels, so its constant prediction is refitted.
std::optional<double> constant_loss(const Plan& plan, std::vector<WeightedLabel> labels) {
  const Target& target = plan.features.schema().targets.front();
  for (auto& [label, weight] : labels) {
    if (!target.class_weights.empty()) weight *= target.class_weights[static_cast<size_t>(label)];
    label = plan.features.parts().labels.front().outliers.replace(label);
  }
  const std::vector<float> values = mapped(labels, &WeightedLabel::label);
  const std::vector<float> losses = losses_at(plan, constant_logits(target, labels), values);
  double total = 0;
  double sum = 0;
  for (size_t i = 0; i < labels.size(); ++i) {
    total += labels[i].weight;
    sum += static_cast<double>(labels[i].weight) * losses[i];
  }
  return std::isfinite(sum) ? ratio_of(sum, total) : std::nullopt;
}

}  // namespace

bool ConstantPredictor::add(std::span<const float> labels, std::span<const float> weights) {
  if (!weights.empty() && weights.size() != labels.size()) return false;
  const bool has_classes = target_.task != Task::regression;
  for (size_t i = 0; i < labels.size(); ++i) {
    const float label = labels[i];
    const bool is_class = label >= 0 && label < static_cast<float>(target_.classes.size());
    if (has_classes && !is_class) return false;
    const double weight = weights.empty() ? 1 : weights[i];
    if (weight <= 0) continue;
    if (bins_.empty()) origin_ = label;
    Bin& bin = bins_[has_classes ? static_cast<uint32_t>(label)
                                 : std::bit_cast<uint32_t>(label - origin_) >> dropped_label_bits];
    bin.weight += weight;
    bin.weighted_labels += weight * label;
  }
  return true;
}

MetricValues ConstantPredictor::scores() const {
  std::vector<WeightedLabel> labels;
  labels.reserve(bins_.size());
  for (const auto& [key, bin] : bins_) {
    const double label = target_.task == Task::regression ? bin.weighted_labels / bin.weight : key;
    if (!std::isfinite(label)) return {};
    labels.push_back({static_cast<float>(label), static_cast<float>(bin.weight)});
  }
  if (labels.empty()) return {};
  std::ranges::sort(labels);

  // A plug-in's metric may count records, for which a bin cannot stand in.
  std::vector<std::string> names = plan_.metrics.names();
  std::erase_if(names, [&](const std::string& name) {
    return name != "loss" && plan_.definition.hooks().metrics.contains(name);
  });
  Target target = target_;
  target.threshold = Target().threshold;  // The default, so that it predicts the commonest class.
  const MetricSet metrics(names, {.targets = {target}}, {});
  const std::vector<float> logits = constant_logits(target, labels);
  MetricState state = metrics.empty_state();
  for (const WeightedLabel& record : labels) {
    metrics.add({.records = 1,
                 .width = target.output_width(),
                 .outputs = logits,
                 .labels = {&record.label, 1},
                 .weights = {&record.weight, 1}},
                logits, /*loss=*/0, state);
  }
  MetricValues values = metrics.finish(state);
  for (auto& [name, value] : values) {
    if (name == "loss") value = constant_loss(plan_, labels);
    if (name == "r2" && value) value = 0;  // By definition. The sums would leave their rounding.
  }
  return values;
}

}  // namespace edl
