// Fits each feature and label to the training data: its scale, outlier bounds, vocabulary and
// width (how many floats a feature gives the model).
#pragma once

#include <string>
#include <vector>

#include "core/features/inferred_schema.h"
#include "core/store/order.h"
#include "core/store/prepare_context.h"
#include "core/store/store.h"

namespace edl {

struct FittedFeatures {
  Features features;
  std::vector<Diagnostic> warnings;
  std::vector<std::string> suspected_label_copies;  // Columns that look like a copy of the label.
};

/// The imported records and their columns' statistics. For both, each column was read as the type
/// that was inferred for it (number, category, id...).
struct TrainingRecords {
  const DataStats& stats;
  const Store& store;
  Selection selection;  // Keeps held-out records out of the statistics and vocabularies.
};

/// `inferred` has the features' types, which were inferred from `input`: the job's data options,
/// the model's needs and the first data file.
FittedFeatures fit_features(const SchemaInferenceInput& input, InferredSchema inferred,
                            const TrainingRecords& records, const PrepareContext& context);

}  // namespace edl
