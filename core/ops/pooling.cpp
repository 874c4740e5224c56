// Max and sum pooling, with their gradients and ONNX export. A *tap* is one position within the
// pooling window. A window's `down` and `across` are its vertical and horizontal axes.
#include "core/tensor/pooling.h"

#include <algorithm>
#include <cmath>

#include "core/ops/primitive.h"
#include "core/ops/windows.h"

namespace edl::ops {
namespace {

/// Inputs: which tap of its window held each maximum, and dy.
class MaxPoolGradient final : public Primitive {
 public:
  explicit MaxPoolGradient(const Window& window)
      : Primitive({"max_pool_gradient"}), window_(window) {}

  void run(const KernelCall& call) const override {
    max_pool_backward(window_, call.inputs[0].floats(), call.inputs[1].floats(),
                      call.outputs[0].floats());
  }

 private:
  Window window_;
};

/// Outputs: the maxima, and the taps that held them.
class MaxPool final : public Primitive {
 public:
  explicit MaxPool(const Window& window) : Primitive({"max_pool"}), window_(window) {}

  void run(const KernelCall& call) const override {
    edl::max_pool(window_, call.inputs[0].floats(), call.outputs[0].floats(),
                  call.outputs[1].floats());
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    return {apply_primitive(std::make_shared<MaxPoolGradient>(window_), {call.outputs[1], call.dy},
                            call.inputs[0].dims())};
  }

  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& call) const override {
    std::string x = channels_first(onnx, call.inputs[0]);
    Window window = window_;
    WindowAxis& down = window.down;
    WindowAxis& across = window.across;
    // ONNX Runtime rejects padding as large as the window, so a separate Pad node adds it.
    if (std::max(down.padding_before, down.padding_after) >= down.size ||
        std::max(across.padding_before, across.padding_after) >= across.size) {
      const Dims pads = {0, 0, down.padding_before, across.padding_before,
                         0, 0, down.padding_after,  across.padding_after};
      x = onnx.apply("Pad", {x, onnx.sizes(pads), onnx.float_constant(-INFINITY)});
      down.padding_before = down.padding_after = across.padding_before = across.padding_after = 0;
    }
    return channels_last(onnx, onnx.apply("MaxPool", {x}, window_attributes(window)));
  }

 private:
  Window window_;
};

class SumPoolGradient final : public Primitive {
 public:
  SumPoolGradient(const Window& window, float scale)
      : Primitive({"sum_pool_gradient"}), window_(window), scale_(scale) {}

  void run(const KernelCall& call) const override {
    sum_pool_backward(window_, scale_, call.inputs[0].floats(), call.outputs[0].floats());
  }

 private:
  Window window_;
  float scale_;
};

class SumPool final : public Primitive {
 public:
  SumPool(const Window& window, float scale)
      : Primitive({"sum_pool"}), window_(window), scale_(scale) {}

  void run(const KernelCall& call) const override {
    edl::sum_pool(window_, scale_, call.inputs[0].floats(), call.outputs[0].floats());
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    return {apply_primitive(std::make_shared<SumPoolGradient>(window_, scale_), {call.dy},
                            call.inputs[0].dims())};
  }

  /// Exports a depthwise convolution, since AveragePool has no dilation in the opset that we write.
  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& call) const override {
    const Dims filters = {window_.channels, 1, window_.down.size, window_.across.size};
    const std::string weights =
        onnx.apply("Expand", {onnx.float_constant(scale_), onnx.sizes(filters)});
    OnnxAttributes attributes = window_attributes(window_);
    attributes.emplace_back("group", window_.channels);
    const std::string x = channels_first(onnx, call.inputs[0]);
    return channels_last(onnx, onnx.apply("Conv", {x, weights}, attributes));
  }

 private:
  Window window_;
  float scale_;
};

/// Whether the window has a tap inside the image at each of its positions. `axis.size` counts the
/// window's taps, and `axis.length` the image's pixels.
bool always_overlaps_image(const WindowAxis& axis) {
  for (int64_t position = 0; position < axis.positions(); ++position) {
    const int64_t start = axis.start(position);
    const int64_t tap = ceil_div(std::max<int64_t>(-start, 0), axis.dilation);
    if (tap >= axis.size || start + (tap * axis.dilation) >= axis.length) return false;
  }
  return true;
}

}  // namespace

Var max_pool(Var x, const WindowOptions& options) {
  const Window window = window_over(x, options);
  if (!always_overlaps_image(window.down) || !always_overlaps_image(window.across)) {
    throw OperandError("has a window that holds only padding");
  }
  const TensorType output_type{.dims = window_result(x, window, window.channels)};
  return x.program->add(std::make_shared<MaxPool>(window), {x}, {output_type, output_type})[0];
}

Var sum_pool(Var x, const WindowOptions& options, float scale) {
  const Window window = window_over(x, options);
  return apply_primitive(std::make_shared<SumPool>(window, scale), {x},
                         window_result(x, window, window.channels));
}

}  // namespace edl::ops
