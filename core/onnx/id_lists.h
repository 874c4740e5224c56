// Builds the ONNX nodes that compute sequence features and feature crosses from their columns' ids.
// The nodes must give the same ids as core/features does in training. `OnnxIds` names two
// tensors, the ids and their weights. A position that holds no id has weight 0.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/onnx/columns.h"

namespace edl {

/// [batch, length]: the last items of each list, with zeros in front if it is shorter. Clients pad
/// their lists to one length, so a list ends at its last item that is not blank. `is_blank` names a
/// float tensor that is 1 at blank items and 0 elsewhere.
OnnxIds last_items(OnnxWriter& onnx, const OnnxIds& lists, const std::string& is_blank,
                   int64_t length);

/// Gives a crossed id for each combination of one id from each of `sources`. A crossed id's weight
/// is the product of the combined ids' weights.
OnnxIds crossed_ids(OnnxWriter& onnx, const std::vector<OnnxIds>& sources);

}  // namespace edl
