// Finds the columns that hold ids of many recurring things, such as users and items, by how the
// label varies with their values. A "group" summarises the labels of the records that have one
// value, or one range of values, in a column.
#include "core/features/id_columns.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/features/feature_stats.h"
#include "core/features/name_hints.h"

namespace edl {
namespace {

constexpr size_t least_distinct_ids = 50;
constexpr double max_ranges = 16;

/// One target per record, standardised to mean 0 and variance near 1. For regression it is the
/// label clipped to the 1st and 99th percentiles, and otherwise whether the class is the commonest.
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

/// The moments of the targets for each distinct value of a column, sorted by that value.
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
    if (ranges.empty() || ranges.back().count * max_ranges >= records) ranges.emplace_back();
    ranges.back().add(group);
  }
  return ranges;
}

/// The share of the variance that lies between the groups, corrected for chance (adjusted R^2).
double explained_share(const std::vector<Moments>& groups) {
  const Moments all = all_of_groups(groups);
  const double degrees_of_freedom = all.count - static_cast<double>(groups.size());
  if (degrees_of_freedom <= 0 || all.squared_deviations == 0) return 0;
  double within = 0;
  for (const Moments& group : groups) within += group.squared_deviations;
  return std::max(0.0,
                  1 - (within / degrees_of_freedom / (all.squared_deviations / (all.count - 1))));
}

struct GroupContrast {
  double squared_gap = 0;     // The mean squared gap between two groups' true means.
  double standard_error = 0;  // The standard error of `squared_gap` if the true means are equal.
};

/// Compares each group i with group i + `distance`. Every group must have at least two records.
GroupContrast contrast_at(const std::vector<Moments>& groups, size_t distance) {
  constexpr double max_weight = 10;  // The cap keeps a few common values from dominating.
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
    // weight * gap^2 has variance 2 * spread^2. Pairs that share a group add another spread^2.
    noise += 3 * spread * spread;
    weights += weight;
  }
  return {.squared_gap = gaps / weights, .standard_error = std::sqrt(noise) / weights};
}

/// Tells ids from quantities. Neighbouring values of a quantity have similar labels, whereas the
/// labels of neighbouring ids differ about as much as those of distant ids.
bool neighbours_differ(std::vector<Moments> groups) {
  const double records = all_of_groups(groups).count;
  // A column that is mostly one value is taken for a sparse quantity, not for ids.
  if (2 * std::ranges::max(groups, {}, &Moments::count).count > records) return false;
  std::erase_if(groups, [](const Moments& group) { return group.count < 2; });
  if (groups.size() < least_distinct_ids) return false;
  const GroupContrast near = contrast_at(groups, 1);
  return near.squared_gap > 4 * near.standard_error &&
         near.squared_gap > 0.6 * contrast_at(groups, groups.size() / 3).squared_gap;
}

/// True for a column of non-negative integers, unless its name suggests a quantity.
bool could_be_numeric_ids(const Feature& feature, const std::vector<double>& values) {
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

// `may_change` says for each input whether the job leaves its type to be inferred. The result's
// `numeric_inputs` are the indices of the columns that were read as numbers, but hold ids. Its two
// shares sum the label variance that each column explains alone, over id columns and over the rest.
IdColumns find_id_columns(const Features::Spec& features, const RecordSample& sample, Task task,
                          const std::vector<bool>& may_change) {
  IdColumns ids;
  if (sample.labels.empty()) return ids;
  const std::vector<double> targets = standard_targets(sample.labels, task);
  for (size_t i = 0; i < sample.inputs.size(); ++i) {
    const Feature& feature = features.inputs[i];
    // Each sampled value is a number, a category's hashed id, or NaN if it is missing.
    const std::vector<Moments> groups = groups_by_value(sample.inputs[i], targets);
    const bool is_number = feature.column.kind == Column::Kind::number;
    // Duplicate records make any rare number look like an id, so a numeric column's values must
    // recur more often than a categorical column's.
    const bool is_id =
        has_many_recurring_values(groups, is_number ? 3 : 1.5) &&
        (!is_number || (may_change[i] && could_be_numeric_ids(feature, sample.inputs[i]) &&
                        neighbours_differ(groups)));
    if (!is_id) {
      ids.other_explained_share += explained_share(is_number ? groups_by_range(groups) : groups);
      continue;
    }
    if (is_number) ids.numeric_inputs.push_back(i);
    ++ids.count;
    ids.id_explained_share += explained_share(groups);
  }
  return ids;
}

}  // namespace edl
