#include "core/features/id_columns.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/features/feature_stats.h"
#include "core/features/name_hints.h"

namespace edl {
namespace {

constexpr size_t least_distinct_ids = 50;
constexpr double number_groups = 16;

/// One number per record, with mean 0 and variance near 1: the label without its far tail, or
/// whether it is the commonest class.
std::vector<double> standard_targets(std::vector<double> labels, Task task) {
  if (task != Task::regression) {
    std::map<double, int64_t> counts;
    for (const double label : labels) ++counts[label];
    const double commonest =
        std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
    for (double& label : labels) label = label == commonest ? 1 : 0;
  } else {
    std::vector<double> sorted = labels;
    std::ranges::sort(sorted);
    const size_t tail = sorted.size() / 100;
    for (double& label : labels)
      label = std::clamp(label, sorted[tail], sorted[sorted.size() - 1 - tail]);
  }
  Moments moments;
  for (const double label : labels) moments.add({.count = 1, .mean = label});
  for (double& label : labels) label = (label - moments.mean) / moments.scale();
  return labels;
}

/// The targets of each of a column's values, in the values' order.
std::vector<Moments> groups_by_value(const std::vector<double>& values,
                                     const std::vector<double>& targets) {
  std::vector<std::pair<double, double>> records;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!std::isnan(values[i])) records.emplace_back(values[i], targets[i]);
  }
  std::ranges::sort(records);
  std::vector<Moments> groups;
  for (size_t i = 0; i < records.size(); ++i) {
    if (i == 0 || records[i].first != records[i - 1].first) groups.emplace_back();
    groups.back().add({.count = 1, .mean = records[i].second});
  }
  return groups;
}

Moments all_of_groups(const std::vector<Moments>& groups) {
  Moments all;
  for (const Moments& group : groups) all.add(group);
  return all;
}

/// Joins neighbouring values into a few ranges of about equal counts.
std::vector<Moments> groups_by_range(const std::vector<Moments>& groups) {
  const double records = all_of_groups(groups).count;
  std::vector<Moments> ranges;
  for (const Moments& group : groups) {
    if (ranges.empty() || ranges.back().count * number_groups >= records) ranges.emplace_back();
    ranges.back().add(group);
  }
  return ranges;
}

/// The share of the variance that lies between the groups, less what chance puts there.
double explained_share(const std::vector<Moments>& groups) {
  const Moments all = all_of_groups(groups);
  const double freedom = all.count - static_cast<double>(groups.size());
  if (freedom <= 0 || all.squared_deviations == 0) return 0;
  double within = 0;
  for (const Moments& group : groups) within += group.squared_deviations;
  return std::max(0.0, 1 - (within / freedom / (all.squared_deviations / (all.count - 1))));
}

struct GroupContrast {
  double squared_gap = 0;     // The mean squared gap between two groups' true means.
  double standard_error = 0;  // Of `squared_gap`, if the true means were equal.
};

/// Compares each group with the one `distance` places on. Each has at least two records.
GroupContrast contrast_at(const std::vector<Moments>& groups, size_t distance) {
  constexpr double max_weight = 10;  // So that a few common values do not decide alone.
  const auto variance = [](const Moments& group) {
    return group.squared_deviations / (group.count - 1);
  };
  double gaps = 0;
  double noise = 0;
  double weights = 0;
  for (size_t i = 0; i + distance < groups.size(); ++i) {
    const Moments& a = groups[i];
    const Moments& b = groups[i + distance];
    const double weight = std::min(max_weight, a.count * b.count / (a.count + b.count));
    const double gap = a.mean - b.mean;
    gaps += weight * ((gap * gap) - (variance(a) / a.count) - (variance(b) / b.count));
    const double spread =
        weight * ((std::max(1.0, variance(a)) / a.count) + (std::max(1.0, variance(b)) / b.count));
    noise += 3 * spread * spread;  // 2 for a square, and 1 as pairs share their groups.
    weights += weight;
  }
  return {.squared_gap = gaps / weights, .standard_error = std::sqrt(noise) / weights};
}

/// A quantity's neighbouring values have like labels. An id's differ as much as distant ones do.
bool neighbours_differ(std::vector<Moments> groups) {
  const double records = all_of_groups(groups).count;
  // A column that is mostly one value is a quantity that is mostly absent.
  if (2 * std::ranges::max(groups, {}, &Moments::count).count > records) return false;
  std::erase_if(groups, [](const Moments& group) { return group.count < 2; });
  if (groups.size() < least_distinct_ids) return false;
  const GroupContrast near = contrast_at(groups, 1);
  return near.squared_gap > 4 * near.standard_error &&
         near.squared_gap > 0.6 * contrast_at(groups, groups.size() / 3).squared_gap;
}

bool may_hide_ids(const Feature& feature, const std::vector<double>& values) {
  return feature.type == Feature::Type::numeric && !names_a_number(feature.title) &&
         std::ranges::all_of(values, [](double value) {
           return std::isnan(value) || (value >= 0 && value == std::floor(value));
         });
}

/// `recurrence` is the least mean number of records per value.
bool has_many_recurring_values(const std::vector<Moments>& groups, double recurrence) {
  return groups.size() >= least_distinct_ids &&
         all_of_groups(groups).count >= recurrence * static_cast<double>(groups.size());
}

}  // namespace

IdColumns find_id_columns(const Features::Parts& features, const RecordSample& sample, Task task,
                          const std::vector<bool>& may_change) {
  IdColumns ids;
  if (sample.labels.empty()) return ids;
  const std::vector<double> targets = standard_targets(sample.labels, task);
  for (size_t i = 0; i < sample.inputs.size(); ++i) {
    const Feature& feature = features.inputs[i];
    const std::vector<Moments> groups = groups_by_value(sample.inputs[i], targets);
    const bool is_number = feature.column.kind == Column::Kind::number;
    // Repeated records make any rare number look like an id, so numbers must recur more often.
    const bool is_id = has_many_recurring_values(groups, is_number ? 3 : 1.5) &&
                       (!is_number || (may_change[i] && may_hide_ids(feature, sample.inputs[i]) &&
                                       neighbours_differ(groups)));
    if (!is_id) {
      ids.other_signal += explained_share(is_number ? groups_by_range(groups) : groups);
      continue;
    }
    if (is_number) ids.among_numbers.push_back(i);
    ++ids.count;
    ids.signal += explained_share(groups);
  }
  return ids;
}

}  // namespace edl
