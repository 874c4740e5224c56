#pragma once

#include "core/graph/graph.h"

namespace edl {

/// A `flatten` layer reorders an image from channels last to channels first. Where only dense
/// layers read it, their weights take the other order in memory instead, and no step has to move
/// data.
void fold_flattens(Graph& graph);

}  // namespace edl
