// Sequences and crosses in ONNX, from the ids of their columns. They mirror core/features.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/onnx/columns.h"

namespace edl {

/// [batch, length]: the last items of each list, with zeros in front if it is shorter. Clients pad
/// their lists to one length, so a list ends at its last place where the floats `is_blank` are 0.
OnnxIds last_items(OnnxWriter& onnx, const OnnxIds& lists, const std::string& is_blank,
                   int64_t length);

/// A crossed id for each way to take one id from every source. Its weight is the product of theirs.
OnnxIds crossed_ids(OnnxWriter& onnx, const std::vector<OnnxIds>& sources);

}  // namespace edl
