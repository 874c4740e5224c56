// Whether a label's whole numbers measure something, as ratings and counts do, or name classes.
#pragma once

#include <cstdint>
#include <optional>

#include "core/features/record_sample.h"

namespace edl {

struct LabelMeaning {
  Task task = Task::regression;  // Or `multiclass`.
  bool by_name = false;          // Whether the column's name decided, and not its values.
  int64_t distinct_values = 0;   // How many distinct values the sampled labels have.
};

/// Returns nothing if the label's task is not in doubt: its values are words or fractions, are only
/// two, or are many numbers that do not look like class codes.
std::optional<LabelMeaning> meaning_of_label(const Features::Spec& features,
                                             const RecordSample& sample);

/// Whether the labels are skewed to the right, with a large standard deviation for their mean.
/// Outliers do not count, since training replaces outlying labels before it computes the loss.
bool has_skewed_label(const LabelFeature& label, const RecordSample& sample);

/// Whether an input is the label itself: its classes under other names, or its numbers in other
/// units. An input that merely correlates with the label does not count, since it may be the
/// model's best legitimate feature.
bool is_exact_copy(const Features::Spec& features, const RecordSample& sample, size_t input,
                   Task task);

}  // namespace edl
