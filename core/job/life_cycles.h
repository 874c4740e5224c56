// A life cycle says when an id gets and loses its embedding row: `features.NAME.min_count` and
// `expire_after_steps`. These keys say how a run trains and fit nothing, so they come from each
// run's own job, and not from its stored features.
#pragma once

#include "core/features/data_options.h"
#include "core/features/features.h"
#include "core/model/model.h"

namespace edl {

/// Builds the model with the life cycles that `options` ask for. Throws a UserError for one that no
/// table can follow.
Model build_with_life_cycles(const ModelDefinition& definition, const Features& features,
                             const DataOptions& options);

}  // namespace edl
