// core/onnx: writes a checkpoint and its fitted features as an ONNX model. It reads graphs,
// features and checkpoints, and runs no model.
#pragma once

#include <string>

#include "core/checkpoint/stored_model.h"
#include "core/job/plan.h"

namespace edl {

/// The bytes of an ONNX model that predicts as the plan's does with a checkpoint's weights, from
/// raw columns. Throws a UserError for what ONNX cannot hold.
std::string export_onnx(const Plan& plan, StoredModel& checkpoint);

}  // namespace edl
