// Finds the columns that hold recurring ids, such as those of users and items, by how the label
// varies with their values.
#pragma once

#include <cstdint>
#include <vector>

#include "core/features/record_sample.h"

namespace edl {

struct IdColumns {
  std::vector<size_t> numeric_inputs;  // Indices of the inputs that look numeric but hold ids.
  /// The number of id columns: `numeric_inputs`, and categorical inputs with many recurring values.
  int64_t count = 0;

  // Sums over columns of the share of the label's variance that each explains alone.
  double id_explained_share = 0;     // Over the id columns.
  double other_explained_share = 0;  // Over all other columns.
};

/// `may_change` says for each input whether the job leaves its type to be inferred. `task` says
/// whether the label is read as a class or as a number.
IdColumns find_id_columns(const Features::Spec& features, const RecordSample& sample, Task task,
                          const std::vector<bool>& may_change);

}  // namespace edl
