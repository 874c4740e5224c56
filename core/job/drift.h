// How the data that a checkpoint is given differs from the data that it was trained on.
// A Plan is a job with its model built and its data prepared.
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
  double missing = 0;  // The share of records with no value.
  double unseen = 0;   // The share of values that training never saw. Each item of a list counts.
  // The same shares in the training data. Unset if the checkpoint does not record them.
  std::optional<double> training_missing;
  std::optional<double> training_unseen;
};

/// For each input feature, the index of its embedding table, whose rows show which ids training has
/// seen. Unset for a feature with no table, or with a vocabulary, which shows that instead.
std::vector<std::optional<size_t>> tables_of_inputs(const Plan& plan);

/// Checks the first `records` records of `plan`'s data to score (or else its training data) against
/// the checkpoint's vocabularies and embedding tables. Warns through `context` of shares of missing
/// or unseen values that are well above those in training.
std::vector<ColumnDrift> measure_drift(const Plan& plan, int64_t records, FileSystem& files,
                                       const Checkpoint& checkpoint, const PrepareContext& context);

}  // namespace edl
