// The baseline in evaluations: a predictor that always gives the mean label or the class shares.
// A label's share is its fraction of all records' weight.
#include "core/master/constant_predictor.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/base/mapped.h"
#include "core/base/maths.h"

namespace edl {
namespace {

/// Regression labels share a histogram bin if their offsets from the first label (`origin_`) differ
/// only in this many low bits. That bounds the number of bins, and changes the labels' variance by
/// less than a float's rounding.
constexpr unsigned dropped_label_bits = 12;

void scale_shares_to_one(std::vector<LabelShare>& labels) {
  double total = 0;
  for (const LabelShare& label : labels) total += label.share;
  for (LabelShare& label : labels) label.share /= total;
}

/// The mean label, or the logits of the classes' shares.
std::vector<float> constant_logits(const Target& target, LabelShares labels) {
  constexpr float logit_of_absent_class = -1000;
  if (target.task == Task::regression) return {static_cast<float>(mean_label(labels))};
  std::vector<float> logits(target.classes.size(), logit_of_absent_class);
  for (const auto [label, share] : labels) {
    logits[static_cast<size_t>(label)] = static_cast<float>(maths::log(share));
  }
  if (target.task == Task::binary) return {logits[1] - logits[0]};
  return logits;
}

}  // namespace

// Adds labels to the histogram. Returns false for invalid input. `target_` describes the label
// column: its task, classes and class weights.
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

std::vector<LabelShare> ConstantPredictor::label_shares() const {
  std::vector<LabelShare> labels;
  labels.reserve(bins_.size());
  for (const auto& [key, bin] : bins_) {
    const double label = target_.task == Task::regression ? bin.weighted_labels / bin.weight : key;
    if (!std::isfinite(label)) return {};
    // If a bin's labels are all equal, rounding their mean to a float restores that exact value.
    labels.push_back({.label = static_cast<float>(label), .share = bin.weight});
  }
  std::ranges::sort(labels, {},
                    [](const LabelShare& bin) { return std::pair(bin.label, bin.share); });
  scale_shares_to_one(labels);
  return labels;
}

// The model's loss applies class weights and replaces outlying labels. So the constant prediction
// is computed here from labels that are adjusted in the same way.
double ConstantPredictor::loss(std::vector<LabelShare> labels) const {
  const std::vector<LabelFeature>& label_columns = plan_.features.spec().labels;
  const OutlierBounds& outliers =
      std::ranges::find(label_columns, target_.task_name, &LabelFeature::name)->outliers;
  for (auto& [label, share] : labels) {
    if (!target_.class_weights.empty()) share *= target_.class_weights[static_cast<size_t>(label)];
    label = outliers.replace(label);
  }
  std::erase_if(labels, [](const LabelShare& label) { return label.share == 0; });
  if (labels.empty()) return NAN;
  scale_shares_to_one(labels);
  // A shortcut: the general path below would compute a softmax over all classes once per class.
  if (plan_.model.loss(target_index_) == "softmax_cross_entropy") return class_entropy(labels);

  const std::vector<float> losses = plan_.model.losses_of_prediction(
      target_index_, constant_logits(target_, labels),
      mapped(labels, [](const LabelShare& bin) { return static_cast<float>(bin.label); }));
  double mean = 0;
  for (size_t i = 0; i < labels.size(); ++i) mean += labels[i].share * losses[i];
  return mean;
}

}  // namespace edl
