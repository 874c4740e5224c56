// The pass over the data before a cluster starts: checks and indexes the records, and fits the
// features. Mistakes are thrown as UserError.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/dataset/dataset.h"
#include "core/features/data_options.h"
#include "core/features/features.h"
#include "core/schema/schema.h"
#include "core/store/prepare_context.h"

namespace edl {

struct TrainingData {
  Features features;
  PreparedData train;
  std::optional<PreparedData> validation;  // From `data.validation`, or held out of `train`.
  std::vector<std::string> suspected_label_copies;  // Columns that look like a copy of the label.
};

/// Prepares the training and validation data. Fits the features on the training records, unless
/// `fitted` gives a checkpoint's features.
TrainingData prepare_training(const DataOptions& options, const ModelNeeds& needs,
                              const Features* fitted, const PrepareContext& context);

/// A checkpoint's features, with the categories of the job's training records added.
Features with_new_categories(const Features& fitted, const DataOptions& options,
                             const PrepareContext& context);

/// Data to evaluate or predict on. `key`, for messages, is the job key that named `paths`, if any.
PreparedData prepare_scoring(const std::vector<std::string>& paths, const std::string& key,
                             ReadOptions::Use use, const DataOptions& options,
                             const Features& features, const PrepareContext& context);

/// Repeats another host's import of `data`, from the same paths, into the cache folder of
/// `context`. Throws when a file is missing or its records differ.
PreparedData prepare_again(const PreparedData& data, ReadOptions::Use use,
                           const DataOptions& options, const Features& features,
                           const PrepareContext& context);

}  // namespace edl
