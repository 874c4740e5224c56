// Warnings about columns that train without an error and give a poor or misleading model.
#pragma once

#include <vector>

#include "core/features/feature_stats.h"
#include "core/features/fit.h"

namespace edl {

struct FittedColumns {
  const InferenceInput& input;
  const InferredSchema& inferred;  // With its features already fitted.
  const TrainingRecords& records;
  const std::vector<FeatureStats>& feature_stats;  // One for each input, and then for each label.
};

void warn_about_columns(const FittedColumns& info, FittedFeatures& fitted);

/// The positions of the inputs that give the label away.
struct LabelLeaks {
  std::vector<size_t> copies;       // The label in other words or units.
  std::vector<size_t> by_presence;  // Inputs whose being missing gives one class away.
};

/// Looks at a sample of the records that have the label with this index.
LabelLeaks find_label_leaks(const Features::Parts& features, size_t label,
                            const TrainingRecords& records);

}  // namespace edl
