// The graph operations for 2-D convolutions. Images are [records, height, width, channels], and
// weights are [height, width, channels / groups, filters]. A window's `down` and `across` are its
// vertical and horizontal axes. Along each, the kernel has `size` pixels and the image `length`.
#include "core/tensor/convolution.h"

#include <fmt/core.h>

#include "core/ops/primitive.h"
#include "core/ops/windows.h"
#include "core/tensor/bfloat16.h"
#include "core/tensor/elementwise.h"

namespace edl::ops {
namespace {

Convolution with_weights(Convolution convolution, const Tensor& weights) {
  convolution.weights = weights.floats();
  return convolution;
}

OnnxAttributes convolution_attributes(const Convolution& convolution) {
  OnnxAttributes attributes = window_attributes(convolution.window);
  attributes.emplace_back("group", convolution.groups);
  return attributes;
}

std::string filters_first(OnnxEmitter& onnx, const std::string& weights) {
  return onnx.transpose(weights, {3, 2, 0, 1});
}

/// Inputs: dy, x, the weights, and y if a ReLU is fused in. Outputs: the gradients of x, the
/// weights and the bias, and with a fused ReLU, the gradient of the ReLU's input.
class ConvolutionGradient final : public Primitive {
 public:
  explicit ConvolutionGradient(const Convolution& convolution)
      : Primitive({.name = "convolution_gradient",
                   // A bit mask: the gradient of a fused ReLU's input may overwrite input 0, dy.
                   .in_place_inputs = static_cast<uint8_t>(convolution.epilogue.relu),
                   .in_place_output = 3}),
        convolution_(convolution) {}

  void run(const KernelCall& call) const override {
    const bool relu = convolution_.epilogue.relu;
    const Floats dy = relu ? call.outputs[3].floats() : call.inputs[0].floats();
    if (dy.data() != call.inputs[0].floats().data()) copy_floats(call.inputs[0].floats(), dy);
    const Tensor& x = call.inputs[1];
    const Tensor& weights = call.inputs[2];
    const Floats y = relu ? call.inputs[3].floats() : Floats();
    const ConvolutionGradients gradients{dy, call.outputs[0].floats(), call.outputs[1].floats(),
                                         call.outputs[2].floats()};
    Scratch& scratch = *call.context.scratch;
    if (x.type == ElementType::bfloat16) {
      convolve_bfloat16_backward(convolution_, x, weights, y, gradients, scratch);
    } else {
      convolve_backward(with_weights(convolution_, weights), x.floats(), y, gradients, scratch);
    }
  }

  [[nodiscard]] std::vector<size_t> bfloat16_inputs(const Vars& /*inputs*/) const override {
    if (!suits_bfloat16(convolution_)) return {};
    return {1, 2};  // x and the weights.
  }

 private:
  Convolution convolution_;
};

Vars convolution_gradients(const Convolution& convolution, Var dy, Var x, Var weights, Var y) {
  Vars inputs = {dy, x, weights};
  std::vector<TensorType> results = {
      {.dims = x.dims()}, {.dims = weights.dims()}, {.dims = {convolution.filters}}};
  if (convolution.epilogue.relu) {
    inputs.push_back(y);
    results.push_back({.dims = dy.dims()});
  }
  return x.program->add(std::make_shared<ConvolutionGradient>(convolution), inputs, results);
}

/// Inputs: x, the weights and perhaps a bias.
class Convolve final : public Primitive {
 public:
  explicit Convolve(const Convolution& convolution)
      : Primitive({"convolution"}), convolution_(convolution) {}

  void run(const KernelCall& call) const override {
    Convolution convolution = convolution_;
    if (call.inputs.size() > 2) convolution.epilogue.bias = call.inputs[2].floats();
    const Tensor& x = call.inputs[0];
    const Tensor& weights = call.inputs[1];
    const Floats y = call.outputs[0].floats();
    if (x.type == ElementType::bfloat16) {
      convolve_bfloat16(convolution, x, weights, y, *call.context.scratch);
    } else {
      convolve(with_weights(convolution, weights), x.floats(), y, *call.context.scratch);
    }
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    return convolution_gradients(convolution_, call.dy, call.inputs[0], call.inputs[1],
                                 call.outputs[0]);
  }

  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& call) const override {
    OnnxNames inputs = call.inputs;
    inputs[0] = channels_first(onnx, inputs[0]);
    inputs[1] = filters_first(onnx, inputs[1]);
    return channels_last(onnx, onnx.apply("Conv", inputs, convolution_attributes(convolution_)));
  }

  [[nodiscard]] PrimitivePtr followed_by(Function function) const override {
    if (function != Function::relu) return nullptr;
    Convolution fused = convolution_;
    fused.epilogue.relu = true;
    return std::make_shared<Convolve>(fused);
  }

  [[nodiscard]] std::vector<size_t> bfloat16_inputs(const Vars& /*inputs*/) const override {
    if (!suits_bfloat16(convolution_)) return {};
    return {0, 1};
  }

 private:
  Convolution convolution_;
};

/// Inputs: x and the weights. The forward pass runs the kernel that computes an ordinary
/// convolution's gradient with respect to its input.
class TransposedConvolve final : public Primitive {
 public:
  explicit TransposedConvolve(const Convolution& convolution)
      : Primitive({"transposed_convolution"}), convolution_(convolution) {}

  void run(const KernelCall& call) const override {
    const Floats y = call.outputs[0].floats();
    // `y` stands in for the convolution's input, of which only the length is read.
    convolve_backward(with_weights(convolution_, call.inputs[1]), y, {},
                      {.output = call.inputs[0].floats(), .input = y}, *call.context.scratch);
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    const Var x = call.inputs[0];
    const Var weights = call.inputs[1];
    return {apply_primitive(std::make_shared<Convolve>(convolution_), {call.dy, weights}, x.dims()),
            convolution_gradients(convolution_, x, call.dy, weights, {})[1]};
  }

  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& call) const override {
    // The pixels at the end of the padded axis that no window covers.
    const auto unvisited = [](const WindowAxis& axis) {
      return axis.length + axis.padding_after - axis.start(axis.positions() - 1) -
             axis.dilated_size();
    };
    OnnxAttributes attributes = convolution_attributes(convolution_);
    const Window& window = convolution_.window;
    attributes.emplace_back("output_padding",
                            Shape{unvisited(window.down), unvisited(window.across)});
    const OnnxNames inputs = {channels_first(onnx, call.inputs[0]),
                              filters_first(onnx, call.inputs[1])};
    return channels_last(onnx, onnx.apply("ConvTranspose", inputs, attributes));
  }

 private:
  Convolution convolution_;
};

/// Returns `options` with the window's height and width taken from the weights.
WindowOptions sized_by(Var weights, WindowOptions options) {
  if (weights.rank() != 4 || options.groups < 1 || weights.dim(3).fixed() < options.groups ||
      weights.dim(3).count % options.groups != 0) {
    throw OperandError(fmt::format("cannot take the weights {} in {} groups",
                                   dims_text(weights.dims()), options.groups));
  }
  options.down.size = weights.dim(0).fixed();
  options.across.size = weights.dim(1).fixed();
  return options;
}

[[noreturn]] void throw_misfit(Var x, Var weights) {
  throw OperandError(fmt::format("has weights of {} or a bias that do not fit the images {}",
                                 dims_text(weights.dims()), dims_text(x.dims())));
}

}  // namespace

Var convolution(Var x, Var weights, Var bias, const WindowOptions& options) {
  require_floats({weights, bias});
  const Window window = window_over(x, sized_by(weights, options));
  const int64_t filters = weights.dim(3).count;
  if (weights.dim(2) * options.groups != window.channels ||
      (bias && bias.dims() != Dims{filters})) {
    throw_misfit(x, weights);
  }
  return apply_primitive(std::make_shared<Convolve>(Convolution{window, filters, options.groups}),
                         bias ? Vars{x, weights, bias} : Vars{x, weights},
                         window_result(x, window, filters));
}

Var transposed_convolution(Var x, Var weights, const WindowOptions& options) {
  require_floats({x, weights});
  const WindowOptions sized = sized_by(weights, options);
  const Window window{sized.down, sized.across, (weights.dim(2) * options.groups).fixed()};
  check_window(window);
  const int64_t filters = weights.dim(3).count;
  if (x.dims() != window_result(x, window, filters)) throw_misfit(x, weights);
  return apply_primitive(
      std::make_shared<TransposedConvolve>(Convolution{window, filters, options.groups}),
      {x, weights}, {x.dim(0), window.down.length, window.across.length, window.channels});
}

}  // namespace edl::ops
