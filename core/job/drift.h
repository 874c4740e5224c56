// How the data that a checkpoint is given differs from the data that it was trained on.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/checkpoint/catalog.h"
#include "core/job/plan.h"
#include "core/store/prepare_context.h"

namespace edl {

struct ColumnDrift {
  std::string name;
  double missing = 0;  // A share of the records.
  double unseen = 0;   // A share of the values, of which a list has several per record.
  // Both are unset when the checkpoint does not record them.
  std::optional<double> training_missing;
  std::optional<double> training_unseen;
};

/// For each of the features' inputs, the table that tells which of its ids training has seen. An
/// input with a vocabulary has none.
std::vector<std::optional<size_t>> tables_of_inputs(const Plan& plan);

/// Measures the first `records` of the data that the plan scores, or else trains on, against the
/// checkpoint's vocabularies and tables. Warns through `context` of each share that has jumped.
std::vector<ColumnDrift> measure_drift(const Plan& plan, int64_t records, FileSystem& files,
                                       const Checkpoint& checkpoint, const PrepareContext& context);

}  // namespace edl
