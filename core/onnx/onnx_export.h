// core/onnx: writes a checkpoint and its fitted features as an ONNX model. It reads graphs,
// features and checkpoints, and runs no model.
#pragma once

#include <cstdint>
#include <optional>

#include "core/checkpoint/stored_model.h"
#include "core/job/plan.h"
#include "core/onnx/writer.h"

namespace edl {

/// Writes the plan's model with a checkpoint's weights as an ONNX model that reads raw columns, and
/// returns its size in bytes. Writes nothing if that would exceed the 2 GiB of one file.
/// Throws a UserError for what ONNX cannot hold.
std::optional<int64_t> export_onnx(const Plan& plan, StoredModel& checkpoint, OutputFile& file);

/// Like `export_onnx`, with no limit on the weights and tables, which are streamed into `data`.
int64_t export_onnx_with_data(const Plan& plan, StoredModel& checkpoint, OutputFile& file,
                              const OnnxDataFile& data);

}  // namespace edl
