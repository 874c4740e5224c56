// What convolutions and pooling have in common. ONNX images are NCHW, and ours are NHWC.
#pragma once

#include "core/ops/onnx_form.h"
#include "core/ops/ops.h"

namespace edl::ops {

/// The window over the images `x`. Throws an OperandError unless it fits them.
Window window_over(Var x, const WindowOptions& options);
void check_window(const Window& window);

Dims window_result(Var x, const Window& window, int64_t channels);

OnnxAttributes window_attributes(const Window& window);
inline std::string channels_first(OnnxForm& onnx, const std::string& x) {
  return onnx.transpose(x, {0, 3, 1, 2});
}
inline std::string channels_last(OnnxForm& onnx, const std::string& x) {
  return onnx.transpose(x, {0, 2, 3, 1});
}

}  // namespace edl::ops
