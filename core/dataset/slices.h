// Sorts the evaluated records by their value in one column, into a bounded number of slices.
#pragma once

#include <string>
#include <vector>

#include "core/dataset/locator.h"
#include "core/features/data_options.h"
#include "core/features/features.h"

namespace edl {

struct Slices {
  /// The name, in the data cache, of a list of the records' indexes, slice after slice.
  std::string list;
  std::vector<ExtraPass> passes;  // One evaluation pass for each slice.
};

/// Slices the data set that `locator` points to, by its `slice_column`. If the column has too many
/// distinct values, numbers and times are cut into ranges. For other types, the commonest values
/// get a slice each and the rest share one slice.
Slices slice_records(const Locator& locator, const Features& features, const DataOptions& options,
                     const PrepareContext& context);

}  // namespace edl
