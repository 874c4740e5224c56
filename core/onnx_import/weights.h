// Finds which of an ONNX file's tensors are trainable, and checks that they would train as they do
// in PyTorch.
#pragma once

#include <string>

#include "core/onnx_import/file.h"

namespace edl::onnx_import {

/// Whether PyTorch's TorchScript exporter made the name up, for a value computed from weights.
bool is_anonymous(const std::string& name);

/// Fills in `file.weight_specs` and `file.weights`. Adds a warning to `file.export_problems` where
/// it must guess whether a tensor is a parameter or a buffer.
void find_weights(File& file);

/// Adds a warning or error to `file.export_problems` for each sign that the export changed how
/// weights train, as by folding a BatchNorm into the layer before it, or by tying equal weights.
void find_export_faults(File& file);

}  // namespace edl::onnx_import
