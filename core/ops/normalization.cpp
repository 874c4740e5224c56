#include "core/tensor/normalization.h"

#include <fmt/core.h>

#include "core/ops/primitive.h"
#include "core/ops/transpose.h"
#include "core/tensor/elementwise.h"

namespace edl::ops {
namespace {

/// Inputs: dy, x, the weight and the moments. Outputs: the gradients of x, the weight and the bias.
class LayerNormGradient final : public Primitive {
 public:
  LayerNormGradient() : Primitive({.name = "layer_norm_gradient", .in_place_inputs = 0b01}) {}

  void run(const KernelCall& call) const override {
    const std::span<const Tensor> x = call.inputs;
    const std::span<const Tensor> y = call.outputs;
    layer_norm_backward({x[2].floats()}, x[1].floats(), x[3].floats(),
                        {x[0].floats(), y[0].floats(), y[1].floats(), y[2].floats()},
                        *call.context.scratch);
  }
};

/// Inputs: x, the weight and the bias. Outputs: y, and each row's moments.
class LayerNorm final : public Primitive {
 public:
  explicit LayerNorm(float epsilon) : Primitive({"layer_norm"}), epsilon_(epsilon) {}

  void run(const KernelCall& call) const override {
    edl::layer_norm({call.inputs[1].floats(), call.inputs[2].floats(), epsilon_},
                    call.inputs[0].floats(), call.outputs[0].floats(), call.output_or_scratch(1));
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    const Vars& x = call.inputs;
    const TensorType vector{.dims = x[1].dims()};
    return x[0].program->add(std::make_shared<LayerNormGradient>(),
                             {call.dy, x[0], x[1], call.outputs[1]},
                             {{.dims = x[0].dims()}, vector, vector});
  }

  std::string write_onnx(OnnxForm& onnx, const OnnxCall& call) const override {
    return onnx.apply("LayerNormalization", call.inputs, {{"epsilon", epsilon_}});
  }

 private:
  float epsilon_;
};

struct BatchNormRule {
  float epsilon = 0;
  bool uses_minibatch_statistics =
      true;  // Whether training normalises by the minibatch's own statistics.
  int64_t least_in_short_minibatch = 2;  // Values a channel needs for that if at most half full.
  bool relu = false;

  /// `x` holds x, the weight and the bias.
  [[nodiscard]] BatchNormalization at(std::span<const Tensor> x, const RunContext& context) const {
    const bool is_short = 2 * context.records <= context.max_records;
    const int64_t rows = x[0].count() / x[1].count();
    BatchNormalization norm{{x[1].floats(), x[2].floats(), epsilon}};
    norm.measured = uses_minibatch_statistics && context.training &&
                    rows >= (is_short ? least_in_short_minibatch : 2);
    norm.relu = relu;
    return norm;
  }
};

/// Inputs: dy, x, the weight, the bias, and the mean and variance that were used. Outputs: the
/// gradients of x, the weight and the bias.
class BatchNormGradient final : public Primitive {
 public:
  explicit BatchNormGradient(const BatchNormRule& rule)
      : Primitive({.name = "batch_norm_gradient", .in_place_inputs = 0b01, .varies = true}),
        rule_(rule) {}

  void run(const KernelCall& call) const override {
    const std::span<const Tensor> x = call.inputs;
    const std::span<const Tensor> y = call.outputs;
    BatchNormalization norm = rule_.at(x.subspan(1), call.context);
    norm.mean = x[4].floats();
    norm.variance = x[5].floats();
    if (norm.relu && x[0].data != y[0].data) copy_floats(x[0].floats(), y[0].floats());
    const Floats dy = norm.relu ? y[0].floats() : x[0].floats();
    batch_norm_backward(norm, x[1].floats(), {dy, y[0].floats(), y[1].floats(), y[2].floats()},
                        *call.context.scratch);
  }

 private:
  BatchNormRule rule_;
};

/// Inputs: x, the weight, the bias and the running mean and variance. Outputs: y, the mean and the
/// variance that were used, and that variance made unbiased.
class BatchNorm final : public Primitive {
 public:
  explicit BatchNorm(const BatchNormRule& rule)
      : Primitive({.name = "batch_norm", .varies = true}), rule_(rule) {}

  void run(const KernelCall& call) const override {
    const std::span<const Tensor> x = call.inputs;
    BatchNormalization norm = rule_.at(x, call.context);
    const Floats mean = call.output_or_scratch(1);
    const Floats variance = call.output_or_scratch(2);
    float correction = 1;
    if (norm.measured) {
      measure_columns(x[0].floats(), mean, variance, *call.context.scratch);
      const int64_t rows = x[0].count() / x[1].count();
      correction = static_cast<float>(rows) / static_cast<float>(rows - 1);
    } else {
      copy_floats(x[3].floats(), mean);
      copy_floats(x[4].floats(), variance);
    }
    const Floats unbiased = call.outputs[3].floats();
    for (size_t i = 0; i < unbiased.size(); ++i) unbiased[i] = variance[i] * correction;
    norm.mean = mean;
    norm.variance = variance;
    edl::batch_norm(norm, x[0].floats(), call.output_or_scratch(0), *call.context.scratch);
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    const Vars& x = call.inputs;
    const TensorType vector{.dims = x[1].dims()};
    return x[0].program->add(std::make_shared<BatchNormGradient>(rule_),
                             {call.dy, x[0], x[1], x[2], call.outputs[1], call.outputs[2]},
                             {{.dims = x[0].dims()}, vector, vector});
  }

  std::string write_onnx(OnnxForm& onnx, const OnnxCall& call) const override {
    Axes order = {0, call.result.rank() - 1};
    for (int axis = 1; axis < call.result.rank() - 1; ++axis) order.push_back(axis);
    OnnxNames x = call.inputs;
    x[0] = onnx.transpose(x[0], order);
    return onnx.transpose(onnx.apply("BatchNormalization", x, {{"epsilon", rule_.epsilon}}),
                          inverse_order(order));
  }

  [[nodiscard]] PrimitivePtr with_relu() const override {
    BatchNormRule fused = rule_;
    fused.relu = true;
    return std::make_shared<BatchNorm>(fused);
  }

 private:
  BatchNormRule rule_;
};

void require_vectors(Var x, const Vars& vectors) {
  require_floats({x});
  require_floats(vectors);
  for (const Var vector : vectors) {
    if (x.dim(-1).fixed() > 0 && vector.dims() == Dims{x.dim(-1)}) continue;
    throw OperandError(fmt::format("cannot normalise {} with a tensor of {}", dims_text(x.dims()),
                                   dims_text(vector.dims())));
  }
}

}  // namespace

Var layer_norm(Var x, Var weight, Var bias, float epsilon) {
  require_vectors(x, {weight, bias});
  const Transposed plain = Transposed::of(x);
  if (plain.moves_axes() && plain.order.back() == x.rank() - 1) {
    return transpose(layer_norm(plain.source, weight, bias, epsilon), plain.order);
  }
  Dims moments = x.dims();
  moments.back() = 2;
  return x.program->add(std::make_shared<LayerNorm>(epsilon), {x, weight, bias},
                        {{.dims = x.dims()}, {.dims = moments}})[0];
}

BatchNormResult batch_norm(Var x, const BatchNormOptions& options) {
  const Vars inputs = {x, options.weight, options.bias, options.running_mean,
                       options.running_variance};
  require_vectors(x, {inputs.begin() + 1, inputs.end()});
  if (x.rank() < 2) throw OperandError("needs at least two axes, but has " + dims_text(x.dims()));
  const BatchNormRule rule{options.epsilon, options.uses_minibatch_statistics,
                           options.least_in_short_minibatch};
  const TensorType vector{.dims = {x.dim(-1)}};
  const Vars results = x.program->add(std::make_shared<BatchNorm>(rule), inputs,
                                      {{.dims = x.dims()}, vector, vector, vector});
  return {results[0], results[1], results[3]};
}

}  // namespace edl::ops
