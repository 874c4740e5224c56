// Warnings about columns that train without an error and give a poor or misleading model.
#pragma once

#include <vector>

#include "core/features/feature_stats.h"
#include "core/features/fit.h"

namespace edl {

struct FittedColumns {
  const SchemaInferenceInput&
      input;                       // What the schema was inferred from, such as the job's options.
  const InferredSchema& inferred;  // With its features already fitted.
  const TrainingRecords& records;
  const std::vector<FeatureStats>& feature_stats;  // One per input feature, then one per label.
};

/// Checks `columns`, and adds any warnings to `fitted`, the result of fitting the features.
void warn_about_columns(const FittedColumns& columns, FittedFeatures& fitted);

/// The indexes of the input features that leak the label.
struct LabelLeaks {
  std::vector<size_t> copies;       // The label itself, with renamed classes or in other units.
  std::vector<size_t> by_presence;  // Inputs that reveal a class by being present or missing.
};

/// Finds the inputs that leak `features.labels[label]`, in a sample of the records with that label.
LabelLeaks find_label_leaks(const Features::Spec& features, size_t label,
                            const TrainingRecords& records);

}  // namespace edl
