#pragma once

#include "core/graph/graph.h"

namespace edl {

/// A `flatten` layer reorders an image from channels last to channels first. Where only dense
/// layers read its output, this reorders their weights in memory instead, so that steps move no
/// data.
void fold_flattens(Graph& graph);

}  // namespace edl
