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

/// The label's distinct values in rising order.
struct LabelValues {
  std::vector<double> counts;
  std::vector<size_t> positions;  // Per record, into `counts`.
};

LabelValues label_values(const std::vector<double>& labels) {
  std::vector<double> values = labels;
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  LabelValues found{.counts = std::vector<double>(values.size())};
  for (const double label : labels) {
    found.positions.push_back(std::ranges::lower_bound(values, label) - values.begin());
    ++found.counts[found.positions.back()];
  }
  return found;
}

/// Whether the counts fall away from one peak, within chance, as those of ratings and counts do.
bool has_one_peak(const std::vector<double>& counts) {
  const auto [least, peak] = std::ranges::minmax_element(counts);
  for (auto next = counts.begin() + 1; next != counts.end(); ++next) {
    const double rise = next <= peak ? *(next - 1) - *next : *next - *(next - 1);
    if (rise > 3 * std::sqrt(*next + *(next - 1))) return false;
  }
  return *peak >= 3 * *least;
}

/// How the inputs' means differ between the label's values. Both sums are chi-squared statistics,
/// less what chance gives them.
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
      y.add({.count = 1, .mean = static_cast<double>(label.positions[i])});
      by_value[label.positions[i]].add({.count = 1, .mean = input[i]});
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

/// The share of the inputs' differences that follows the label's order. Nothing if chance alone
/// could explain them.
std::optional<double> ordered_share(const Features::Parts& features, const RecordSample& sample,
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
  if (differences.all <= 5 * std::sqrt(2 * differences.degrees_of_freedom)) return std::nullopt;
  return differences.along_order / differences.all;
}

/// Overturns the plain reading, which goes by the number of values, only on good evidence.
bool values_look_like_codes(const Features::Parts& features, const RecordSample& sample,
                            const LabelValues& label) {
  if (features.label.task == Task::regression) {
    const auto [least, most] = std::ranges::minmax(label.counts);
    return least >= 5 && most <= 20 * least &&
           ordered_share(features, sample, label).value_or(1) < 0.15;
  }
  // Three classes often lie in a row by chance.
  if (label.counts.size() == 3 || !features.image.shape.empty()) return true;
  const std::optional<double> share = ordered_share(features, sample, label);
  if (has_one_peak(label.counts)) return share.value_or(1) < 0.6;
  return share.value_or(0) < 0.85;
}

}  // namespace

std::optional<LabelMeaning> meaning_of_label(const Features::Parts& features,
                                             const RecordSample& sample) {
  const auto is_whole = [](double label) { return label == std::floor(label); };
  if (!sample.labels_are_numbers || !std::ranges::all_of(sample.labels, is_whole)) return {};
  const LabelValues label = label_values(sample.labels);
  const size_t values = label.counts.size();
  const bool seldom_recur = values > max_class_codes || sample.labels.size() < 2 * values;
  if (values < 3 || (features.label.task == Task::regression && seldom_recur)) return {};

  const std::optional<Task> named = task_of_name(features.label.title);
  LabelMeaning meaning{.task = named.value_or(Task::regression),
                       .by_name = named.has_value(),
                       .values = static_cast<int64_t>(values)};
  if (!named && values_look_like_codes(features, sample, label)) meaning.task = Task::multiclass;
  if (meaning.task == Task::regression && features.label.task == Task::regression) return {};
  return meaning;
}

bool has_skewed_label(const RecordSample& sample) {
  Moments moments;
  for (const double label : sample.labels) moments.add({.count = 1, .mean = label});
  const double scale = moments.scale();
  double cubes = 0;
  for (const double label : sample.labels) {
    const double gap = (label - moments.mean) / scale;
    cubes += gap * gap * gap;
  }
  return cubes >= moments.count && 2 * scale >= moments.mean;
}

}  // namespace edl
