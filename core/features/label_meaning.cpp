// Judges from a sample of records whether a label's whole numbers are class codes or amounts,
// whether the label is skewed, and whether an input column is a copy of the label. A `scale` is
// a standard deviation.
#include "core/features/label_meaning.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/features/feature_stats.h"
#include "core/features/name_hints.h"

namespace edl {
namespace {

constexpr size_t max_class_codes = 1000;
constexpr size_t max_compared_categories = 12;

/// How often each distinct value of the label occurs, by rising value.
struct LabelValues {
  std::vector<double> counts;
  std::vector<size_t> indexes;  // For each record, its label's index in `counts`.
};

LabelValues label_values(const std::vector<double>& labels) {
  std::vector<double> values = labels;
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  LabelValues found{.counts = std::vector<double>(values.size())};
  for (const double label : labels) {
    found.indexes.push_back(std::ranges::lower_bound(values, label) - values.begin());
    ++found.counts[found.indexes.back()];
  }
  return found;
}

/// Whether the frequencies fall away from one peak, allowing for sampling noise. That is typical of
/// a label that is a rating or a count.
bool has_one_peak(const std::vector<double>& counts) {
  const auto [least, peak] = std::ranges::minmax_element(counts);
  for (auto next = counts.begin() + 1; next != counts.end(); ++next) {
    const double outward_rise = next <= peak ? *(next - 1) - *next : *next - *(next - 1);
    if (outward_rise > 3 * std::sqrt(*next + *(next - 1))) return false;
  }
  return *peak >= 3 * *least;
}

/// How the inputs' means differ between the label's values. `all` and `along_order` are chi-squared
/// statistics, minus their expected values under pure chance.
struct MeanDifferences {
  double all = 0;
  double along_order = 0;  // The part that is a steady rise or fall with the label.
  double degrees_of_freedom = 0;

  void add(const std::vector<double>& input, const LabelValues& label) {
    Moments x;
    Moments y;
    std::vector<Moments> by_value(label.counts.size());
    for (size_t i = 0; i < input.size(); ++i) {
      if (std::isnan(input[i])) continue;
      x.add({.count = 1, .mean = input[i]});
      y.add({.count = 1, .mean = static_cast<double>(label.indexes[i])});
      by_value[label.indexes[i]].add({.count = 1, .mean = input[i]});
    }
    if (x.squared_deviations == 0 || y.squared_deviations == 0) return;
    double trend = 0;
    double freedom = -1;
    for (size_t k = 0; k < by_value.size(); ++k) {
      if (by_value[k].count == 0) continue;
      const double gap = (by_value[k].mean - x.mean) / x.scale();
      all += by_value[k].count * gap * gap;
      trend += by_value[k].count * gap * (static_cast<double>(k) - y.mean);
      ++freedom;
    }
    all -= freedom;
    along_order += (trend * trend / y.squared_deviations) - 1;
    degrees_of_freedom += freedom;
  }
};

/// The *ordered share*: how much of the differences in the inputs' means between label values is a
/// steady rise or fall with the label. Returns nothing if chance could explain the differences.
std::optional<double> ordered_share(const Features::Spec& features, const RecordSample& sample,
                                    const LabelValues& label) {
  MeanDifferences differences;
  for (size_t i = 0; i < sample.inputs.size(); ++i) {
    std::vector<double> input = sample.inputs[i];
    if (features.inputs[i].column.kind == Column::Kind::number) {
      differences.add(input, label);
      continue;
    }
    std::vector<double> categories;  // The first to occur, which are likely to be common.
    for (const double value : input) {
      if (categories.size() == max_compared_categories) break;
      if (!std::isnan(value) && std::ranges::count(categories, value) == 0)
        categories.push_back(value);
    }
    for (const double category : categories) {
      std::ranges::transform(sample.inputs[i], input.begin(),
                             [&](double value) { return value == category ? 1 : 0; });
      differences.add(input, label);
    }
  }
  // Chance is ruled out at 5 standard deviations of the chi-squared distribution.
  if (differences.all <= 5 * std::sqrt(2 * differences.degrees_of_freedom)) return std::nullopt;
  return differences.along_order / differences.all;
}

/// Whether a label's whole numbers are codes of classes, and not amounts. The label's `task`,
/// a guess from its number of distinct values, is overturned only on good evidence.
bool values_look_like_codes(const Features::Spec& features, const RecordSample& sample,
                            const LabelValues& label) {
  // The limits on the ordered share are empirical. The more the other evidence speaks for amounts,
  // the smaller the share that suffices to treat the values as amounts.
  if (features.labels[sample.label_index].task == Task::regression) {
    const auto [least, most] = std::ranges::minmax(label.counts);
    return least >= 5 && most <= 20 * least &&
           ordered_share(features, sample, label).value_or(1) < 0.15;
  }
  // Three classes often look ordered by chance, so the ordered share says nothing about them.
  // With an image input it says too little, since it ignores the pixels.
  if (label.counts.size() == 3 || !features.image.shape.empty()) return true;
  const std::optional<double> share = ordered_share(features, sample, label);
  if (has_one_peak(label.counts)) return share.value_or(1) < 0.6;
  return share.value_or(0) < 0.85;
}

/// Whether an input's values and the labels match one to one.
bool renames_classes(const std::vector<double>& values, const std::vector<double>& labels) {
  std::map<double, double> label_of;
  std::map<double, double> value_of;
  for (size_t i = 0; i < values.size(); ++i) {
    const double value = std::isnan(values[i]) ? HUGE_VAL : values[i];
    if (label_of.try_emplace(value, labels[i]).first->second != labels[i] ||
        value_of.try_emplace(labels[i], value).first->second != value) {
      return false;
    }
  }
  return true;
}

/// The unit of the numbers' last decimal, such as 0.01. It is 0, meaning not rounded, for whole
/// numbers and for those with more than six decimals.
double rounding_step(const std::vector<double>& numbers) {
  for (const double per_unit : {1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6}) {
    const auto is_off_step = [&](double number) {
      return std::abs((number * per_unit) - std::round(number * per_unit)) > 1e-3;
    };
    if (std::ranges::none_of(numbers, is_off_step)) return per_unit == 1 ? 0 : 1 / per_unit;
  }
  return 0;
}

/// Whether the labels are a linear function of the non-missing `values`, apart from rounding.
bool rescales_amounts(const std::vector<double>& values, const std::vector<double>& labels) {
  Moments x;
  Moments y;
  double products = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::isnan(values[i])) continue;
    const double gap = values[i] - x.mean;
    x.add({.count = 1, .mean = values[i]});
    y.add({.count = 1, .mean = labels[i]});
    products += gap * (labels[i] - y.mean);
  }
  if (x.squared_deviations == 0) return false;
  const double slope = products / x.squared_deviations;
  // Rounding moves a number by half a step, and the fitted line is a little off too.
  const double step = std::max(rounding_step(labels), std::abs(slope) * rounding_step(values));
  const double tolerance = (0.75 * step) + (1e-5 * y.scale());
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::abs(labels[i] - y.mean - (slope * (values[i] - x.mean))) > tolerance) return false;
  }
  return true;
}

}  // namespace

std::optional<LabelMeaning> meaning_of_label(const Features::Spec& features,
                                             const RecordSample& sample) {
  const auto is_whole = [](double label) { return label == std::floor(label); };
  if (!sample.labels_are_numbers || !std::ranges::all_of(sample.labels, is_whole)) return {};
  const LabelValues label = label_values(sample.labels);
  const size_t distinct = label.counts.size();
  const bool seldom_recur = distinct > max_class_codes || sample.labels.size() < 2 * distinct;
  if (distinct < 3 ||
      (features.labels[sample.label_index].task == Task::regression && seldom_recur))
    return {};

  const std::optional<Task> by_name =
      task_suggested_by_name(features.labels[sample.label_index].title);
  LabelMeaning meaning{.task = by_name.value_or(Task::regression),
                       .by_name = by_name.has_value(),
                       .distinct_values = static_cast<int64_t>(distinct)};
  if (!by_name && values_look_like_codes(features, sample, label)) meaning.task = Task::multiclass;
  if (meaning.task == Task::regression &&
      features.labels[sample.label_index].task == Task::regression)
    return {};
  return meaning;
}

bool has_skewed_label(const LabelFeature& label, const RecordSample& sample) {
  std::vector<double> inliers = sample.labels;
  std::erase_if(inliers, [&](double value) {
    // The bounds for outliers are in standard deviations from the mean.
    const double standardised = (value - label.mean) / label.scale;
    return standardised < label.outliers.below || standardised > label.outliers.above;
  });
  Moments moments;
  for (const double value : inliers) moments.add({.count = 1, .mean = value});
  const double scale = moments.scale();
  double cubes = 0;
  for (const double value : inliers) {
    const double gap = (value - moments.mean) / scale;
    cubes += gap * gap * gap;
  }
  // A skewness of at least 1, and a standard deviation of at least half the mean.
  return cubes >= moments.count && 2 * scale >= moments.mean;
}

bool is_exact_copy(const Features::Spec& features, const RecordSample& sample, size_t input,
                   Task task) {
  const std::vector<double>& values = sample.inputs[input];
  if (values.empty()) return false;
  if (task != Task::regression) return renames_classes(values, sample.labels);
  return features.inputs[input].column.kind == Column::Kind::number &&
         rescales_amounts(values, sample.labels);
}

}  // namespace edl
