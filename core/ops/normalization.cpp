// Layer and batch normalisation over the last axis, and their gradients. In a primitive's traits,
// `in_place_inputs = 0b01` lets the output reuse the first input's memory, and `is_impure` means
// that the result depends on more than the inputs, so it is never constant-folded.
#include "core/tensor/normalization.h"

#include <fmt/core.h>

#include "core/ops/primitive.h"
#include "core/ops/transpose.h"
#include "core/tensor/elementwise.h"

namespace edl::ops {
namespace {

/// Inputs: dy, x, the weight and the moments that `LayerNorm` outputs. Outputs: the gradients of x,
/// the weight and the bias.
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

/// Inputs: x, the weight and the bias. Outputs: y, and each row's moments: its mean and the inverse
/// of its standard deviation.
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

  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& call) const override {
    return onnx.apply("LayerNormalization", call.inputs, {{"epsilon", epsilon_}});
  }

 private:
  float epsilon_;
};

struct BatchNormRule {
  float epsilon = 0;
  bool uses_minibatch_statistics = true;  // Applies only in training.
  /// A minibatch with at most half the configured number of records uses its own statistics only if
  /// it has at least this many values per channel.
  int64_t least_in_short_minibatch = 2;
  std::optional<Function> activation;  // Fused in, and applied to the result.

  /// Whether `x` is normalised by its own statistics, and not by the running ones.
  [[nodiscard]] bool uses_own_statistics(const Tensor& x, const RunContext& context) const {
    const bool is_short = 2 * context.records <= context.max_records;
    const int64_t rows = x.count() / x.shape[x.rank - 1];
    return uses_minibatch_statistics && context.training &&
           rows >= (is_short ? least_in_short_minibatch : 2);
  }

  /// The kernel's arguments. `x` holds x, the weight, the bias, the mean and the variance.
  [[nodiscard]] BatchNormalization arguments(std::span<const Tensor> x,
                                             const RunContext& context) const {
    return {{x[1].floats(), x[2].floats(), epsilon},
            x[3].floats(),
            x[4].floats(),
            uses_own_statistics(x[0], context),
            activation};
  }
};

/// Inputs: x and the running mean and variance. Outputs: the mean and the variance to normalise by,
/// and that variance made unbiased. This primitive has no gradient: `BatchNormGradient` accounts
/// for how the statistics depend on x.
class BatchStatistics final : public Primitive {
 public:
  explicit BatchStatistics(const BatchNormRule& rule)
      : Primitive({.name = "batch_statistics", .is_impure = true}), rule_(rule) {}

  void run(const KernelCall& call) const override {
    const std::span<const Tensor> x = call.inputs;
    const Floats mean = call.output_or_scratch(0);
    const Floats variance = call.output_or_scratch(1);
    float correction = 1;
    if (rule_.uses_own_statistics(x[0], call.context)) {
      measure_columns(x[0].floats(), mean, variance, *call.context.scratch);
      const int64_t rows = x[0].count() / x[1].count();
      correction = static_cast<float>(rows) / static_cast<float>(rows - 1);
    } else {
      copy_floats(x[1].floats(), mean);
      copy_floats(x[2].floats(), variance);
    }
    const Floats unbiased = call.outputs[2].floats();
    for (size_t i = 0; i < unbiased.size(); ++i) unbiased[i] = variance[i] * correction;
  }

 private:
  BatchNormRule rule_;
};

/// Inputs: dy, then `BatchNorm`'s inputs. Outputs: the gradients of x, the weight and the bias.
class BatchNormGradient final : public Primitive {
 public:
  explicit BatchNormGradient(const BatchNormRule& rule)
      : Primitive({.name = "batch_norm_gradient", .in_place_inputs = 0b01, .is_impure = true}),
        rule_(rule) {}

  void run(const KernelCall& call) const override {
    const std::span<const Tensor> x = call.inputs;
    const std::span<const Tensor> y = call.outputs;
    if (rule_.activation && x[0].data != y[0].data) copy_floats(x[0].floats(), y[0].floats());
    const Floats dy = rule_.activation ? y[0].floats() : x[0].floats();
    batch_norm_backward(rule_.arguments(x.subspan(1), call.context), x[1].floats(),
                        {dy, y[0].floats(), y[1].floats(), y[2].floats()}, *call.context.scratch);
  }

 private:
  BatchNormRule rule_;
};

/// Inputs: x, the weight, the bias, and the mean and the variance to normalise by.
class BatchNorm final : public Primitive {
 public:
  explicit BatchNorm(const BatchNormRule& rule)
      : Primitive({.name = "batch_norm",
                   .in_place_inputs = 0b01,
                   .is_impure = true,
                   .is_cheap_to_recompute = true,
                   .can_write_bfloat16 = true}),
        rule_(rule) {}

  void run(const KernelCall& call) const override {
    edl::batch_norm(rule_.arguments(call.inputs, call.context), call.inputs[0].floats(),
                    call.outputs[0], *call.context.scratch);
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    const Vars& x = call.inputs;
    const TensorType vector{.dims = x[1].dims()};
    return x[0].program->add(std::make_shared<BatchNormGradient>(rule_),
                             {call.dy, x[0], x[1], x[2], x[3], x[4]},
                             {{.dims = x[0].dims()}, vector, vector});
  }

  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& call) const override {
    Axes order = {0, call.result.rank() - 1};
    for (int axis = 1; axis < call.result.rank() - 1; ++axis) order.push_back(axis);
    OnnxNames x = call.inputs;
    x[0] = onnx.transpose(x[0], order);
    return onnx.transpose(onnx.apply("BatchNormalization", x, {{"epsilon", rule_.epsilon}}),
                          inverse_order(order));
  }

  // One primitive that does this and then `function`, or null if they cannot be fused.
  [[nodiscard]] PrimitivePtr followed_by(Function function) const override {
    const bool is_activation = function == Function::relu || function == Function::hard_swish ||
                               function == Function::silu || function == Function::gelu;
    if (rule_.activation || !is_activation) return nullptr;
    BatchNormRule fused = rule_;
    fused.activation = function;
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
  const Transposed view = Transposed::of(x);  // x is transpose(view.source, view.order).
  if (view.moves_axes() && view.order.back() == x.rank() - 1) {
    return transpose(layer_norm(view.source, weight, bias, epsilon), view.order);
  }
  Dims moments = x.dims();
  moments.back() = 2;
  return x.program->add(std::make_shared<LayerNorm>(epsilon), {x, weight, bias},
                        {{.dims = x.dims()}, {.dims = moments}})[0];
}

BatchNormResult batch_norm(Var x, const BatchNormOptions& options) {
  require_vectors(x,
                  {options.weight, options.bias, options.running_mean, options.running_variance});
  if (x.rank() < 2) throw OperandError("needs at least two axes, but has " + dims_text(x.dims()));
  const BatchNormRule rule{options.epsilon, options.uses_minibatch_statistics,
                           options.least_in_short_minibatch};
  const TensorType vector{.dims = {x.dim(-1)}};
  const Vars statistics =
      x.program->add(std::make_shared<BatchStatistics>(rule),
                     {x, options.running_mean, options.running_variance}, {vector, vector, vector});
  const Var mean = when_training(statistics[0], options.running_mean);
  const Var variance = when_training(statistics[1], options.running_variance);
  const Var y = apply_primitive(std::make_shared<BatchNorm>(rule),
                                {x, options.weight, options.bias, mean, variance}, x.dims());
  return {y, statistics[0], statistics[2]};
}

}  // namespace edl::ops
