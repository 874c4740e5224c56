// core/onnx: writes a checkpoint and its fitted features as an ONNX model. It reads graphs,
// features and checkpoints, and runs no model.
#pragma once

#include <cstdint>
#include <optional>

#include "core/checkpoint/stored_model.h"
#include "core/job/plan.h"
#include "core/onnx/writer.h"

namespace edl {

/// Writes the model of `plan` (the resolved job) with a checkpoint's weights as an ONNX model that
/// reads raw columns, and returns its size in bytes. Writes and returns nothing if it would exceed
/// ONNX's limit of 2 GiB per file. Throws a UserError for a model that ONNX cannot express.
std::optional<int64_t> export_onnx(const Plan& plan, StoredModel& checkpoint, OutputFile& file);

/// Like `export_onnx`, but streams the weights and embedding tables into the external data file
/// `data`, so their size has no limit.
int64_t export_onnx_with_data(const Plan& plan, StoredModel& checkpoint, OutputFile& file,
                              const OnnxDataFile& data);

}  // namespace edl
