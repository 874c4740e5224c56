// A feature's vocabulary lists the categories that a model tells apart. Any other category is read
// as a missing value.
#pragma once

#include <cstdint>

#include "core/features/column_stats.h"
#include "core/features/data_options.h"
#include "core/features/feature_stats.h"
#include "core/features/features.h"

namespace edl {

/// Adds to the feature's vocabulary each category that the training records hold at least
/// `min_count` times. For each category's hash, `counted` has its count and `seen` has its text.
void extend_vocabulary(const ColumnStats& seen, FeatureStats counted, int64_t min_count,
                       Feature& feature);

/// Adds new data's categories to the vocabularies of features that were fitted on other records.
/// `seen[i]` and `counted[i]` describe the new data for `spec.inputs[i]`.
void grow_vocabularies(const std::vector<ColumnStats>& seen,
                       const std::vector<FeatureStats>& counted, const DataOptions& options,
                       Features::Spec& spec);

}  // namespace edl
