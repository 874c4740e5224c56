// A life cycle says when an id gets and loses its embedding row, and is set by the job keys
// `features.NAME.min_count` and `expire_after_steps`. It affects training but is not fitted to the
// data, so it comes from the current job, and not from the features stored in a checkpoint.
#pragma once

#include "core/features/data_options.h"
#include "core/features/features.h"
#include "core/model/model.h"

namespace edl {

/// Builds the model with the life cycles that `options` ask for. Throws a UserError if a feature
/// with a life cycle has no embedding table, or if features that share one differ in life cycle.
Model build_with_life_cycles(const ModelDefinition& definition, const Features& features,
                             const DataOptions& options);

}  // namespace edl
