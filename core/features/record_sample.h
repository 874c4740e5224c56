// A sample of the imported training records, column by column, for choices that depend on how the
// columns relate to a label.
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
  size_t label_index = 0;  // The index among the features' labels.
  /// [inputs, records]: a number, or a category's hashed id. NaN means missing. The vector is empty
  /// for an input column that is not a single value, such as a list or an image.
  std::vector<std::vector<double>> inputs;
  /// The labels' values in the data if all are numbers, and otherwise the indexes of their classes.
  std::vector<double> labels;
  bool labels_are_numbers = true;
  double least_label = std::numeric_limits<double>::infinity();  // Of all records, sampled or not.
};

/// `index` says which of `features.labels` to sample. `store` holds the imported records, and
/// `selection` says which of them to sample from.
RecordSample sample_records(const Features::Spec& features, size_t index, const Store& store,
                            const Selection& selection);

}  // namespace edl
