// The sliding window of a convolution or a pooling. ONNX images are NCHW, and ours are NHWC.
#pragma once

#include "core/ops/onnx_emitter.h"
#include "core/ops/ops.h"

namespace edl::ops {

/// The window that slides over the images `x`. Throws an OperandError if the window does not fit.
Window window_over(Var x, const WindowOptions& options);
/// Throws an OperandError if a size is out of range, or the window does not fit its image.
void check_window(const Window& window);

/// The NHWC shape of the output that sliding `window` over `x` gives.
Dims window_result(Var x, const Window& window, int64_t channels);

OnnxAttributes window_attributes(const Window& window);

// These two take and return the name of an ONNX value.
inline std::string channels_first(OnnxEmitter& onnx, const std::string& x) {
  return onnx.transpose(x, {0, 3, 1, 2});
}
inline std::string channels_last(OnnxEmitter& onnx, const std::string& x) {
  return onnx.transpose(x, {0, 2, 3, 1});
}

}  // namespace edl::ops
