// Whether a label's whole numbers measure something, as ratings and counts do, or name classes.
#pragma once

#include <cstdint>
#include <optional>

#include "core/features/record_sample.h"

namespace edl {

struct LabelMeaning {
  Task task = Task::regression;  // Or `multiclass`.
  bool by_name = false;          // Whether the column's name decided, and not its values.
  int64_t values = 0;            // How many distinct values the sampled labels have.
};

/// Nothing for a label that leaves no doubt: words, fractions, two values, or many numbers that do
/// not look like codes.
std::optional<LabelMeaning> meaning_of_label(const Features::Parts& features,
                                             const RecordSample& sample);

/// Whether the labels have a long tail above, and spread widely for their size. Outliers do not
/// count, since the loss never sees them.
bool has_skewed_label(const LabelFeature& label, const RecordSample& sample);

/// Whether an input is the label itself: its classes under other names, or its amounts in other
/// units. An input that only follows the label closely may be the best that the model has.
bool is_exact_copy(const Features::Parts& features, const RecordSample& sample, size_t input,
                   Task task);

}  // namespace edl
