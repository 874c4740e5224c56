// Finds the columns that name many recurring things, such as users and items, by how the label
// varies with their values.
#pragma once

#include <cstdint>
#include <vector>

#include "core/features/record_sample.h"

namespace edl {

struct IdColumns {
  std::vector<size_t> among_numbers;  // The inputs that were read as numbers, and are ids.
  int64_t count = 0;                  // Those, and the categories with many recurring values.

  // Sums over columns of the share of the label's variance that each explains alone.
  double signal = 0;        // Over the id columns.
  double other_signal = 0;  // Over all other columns.
};

/// `may_change`: per input, whether the job leaves its type open. `task`: how the label is read.
IdColumns find_id_columns(const Features::Parts& features, const RecordSample& sample, Task task,
                          const std::vector<bool>& may_change);

}  // namespace edl
