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
  std::vector<std::string> suspects;  // Columns that look like a copy of the label.
};

/// The stored records and their columns' statistics, both read with the inferred column roles.
struct TrainingRecords {
  const DataStats& stats;
  const Store& store;
  Selection selection;  // Held-out records have no part in statistics and vocabularies.
};

FittedFeatures fit_features(const InferenceInput& input, InferredSchema inferred,
                            const TrainingRecords& records, const PrepareContext& context);

}  // namespace edl
