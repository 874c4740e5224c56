// A sample of the stored training records, column by column, for choices that depend on how the
// columns go with the label.
#pragma once

#include <limits>
#include <vector>

#include "core/features/features.h"
#include "core/store/order.h"
#include "core/store/store.h"

namespace edl {

/// Holds only records in which the sampled label is present. Of a multi-label column it takes each
/// record's first label.
struct RecordSample {
  size_t label = 0;  // The index among the features' labels.
  /// [inputs, records]: a number, or a stand-in for a category. NaN is missing. An input that is
  /// not one value, such as a list or an image, has no records.
  std::vector<std::vector<double>> inputs;
  /// The labels as written if all are numbers, and otherwise the positions of their classes.
  std::vector<double> labels;
  bool labels_are_numbers = true;
  double least_label = std::numeric_limits<double>::infinity();  // Of all records, sampled or not.
};

RecordSample sample_records(const Features::Parts& features, size_t index, const Store& store,
                            const Selection& selection);

}  // namespace edl
