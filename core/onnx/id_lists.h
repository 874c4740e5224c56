// Sequences and crosses in ONNX, from the ids of their columns. They mirror core/features.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/onnx/columns.h"

namespace edl {

/// [batch, length]: the end of each list, behind zeros if it is shorter. A list ends at its last
/// place where the floats `is_blank` are 0, since clients pad their lists to one length.
OnnxIds last_items(OnnxWriter& onnx, const OnnxIds& lists, const std::string& is_blank,
                   int64_t length);

/// An id for each way to take one from every source. It weighs 0 if any of those does.
OnnxIds crossed_ids(OnnxWriter& onnx, const std::vector<OnnxIds>& sources);

}  // namespace edl
