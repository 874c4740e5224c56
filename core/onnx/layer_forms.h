#pragma once

#include <string_view>

#include "core/onnx/translation.h"

namespace edl {

/// Writes what a layer does outside training.
using OnnxForm = OnnxValue (*)(Translation&, const GraphNode&);

/// Null for a layer type with no ONNX form, such as a plug-in's.
OnnxForm onnx_form_of(std::string_view layer_type);

}  // namespace edl
