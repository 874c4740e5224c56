// The categories that a model tells apart. Others are read as missing.
#pragma once

#include <cstdint>

#include "core/features/column_stats.h"
#include "core/features/data_options.h"
#include "core/features/feature_stats.h"
#include "core/features/features.h"

namespace edl {

/// Adds each category that the training records hold at least `min_count` times. `seen` has the
/// categories' spellings.
void extend_vocabulary(const ColumnStats& seen, FeatureStats counted, int64_t min_count,
                       Feature& feature);

/// Extends the vocabularies of features that were fitted on other records. `seen` and `counted`
/// start with an entry for each input.
void grow_vocabularies(const std::vector<ColumnStats>& seen,
                       const std::vector<FeatureStats>& counted, const DataOptions& options,
                       Features::Parts& parts);

}  // namespace edl
