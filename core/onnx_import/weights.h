// Which of a file's tensors train, and whether they would train as they do in PyTorch.
#pragma once

#include <string>

#include "core/onnx_import/file.h"

namespace edl::onnx_import {

/// Whether PyTorch's older exporter made the name up, for something that it computed from weights.
bool is_anonymous(const std::string& name);

/// Fills in `specs` and `weights`, and adds a doubt where it has to guess.
void find_weights(File& file);

/// Adds a doubt for each sign of folded or tied weights.
void find_export_faults(File& file);

}  // namespace edl::onnx_import
