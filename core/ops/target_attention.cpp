// Attention of a target over a padded sequence of items, as in the Deep Interest Network. For a
// record with the target q, an item k scores v · relu(k A + (k * q) B + c). `weights` stacks A, B
// and v, `offsets` has each record's c, and the hidden values are the relu's outputs. The result
// is the items' sum weighted by their probabilities, the softmax of the scores.
#include "core/tensor/target_attention.h"

#include <limits>

#include "core/ops/ops.h"
#include "core/ops/primitive.h"

namespace edl::ops {
namespace {

/// Gathers the kernel's operands. The forward and the gradient primitive both begin with the same
/// five inputs: items, targets, offsets, weights and mask.
TargetAttention attention_of(const KernelCall& call, Floats hidden, Floats probabilities) {
  const Tensor& items = call.inputs[0];
  return {.records = items.shape[0],
          .sequence_length = items.shape[1],
          .width = items.shape[2],
          .hidden_units = call.inputs[2].shape[1],
          .items = items.floats(),
          .targets = call.inputs[1].floats(),
          .offsets = call.inputs[2].floats(),
          .weights = call.inputs[3].floats(),
          .mask = call.inputs[4].floats(),
          .hidden = hidden,
          .probabilities = probabilities};
}

/// Inputs: the five of `AttendToTarget`, and then the hidden values, the probabilities and dy.
class TargetAttentionGradient final : public Primitive {
 public:
  TargetAttentionGradient() : Primitive({.name = "target_attention_gradient"}) {}

  void run(const KernelCall& call) const override {
    attend_to_target_backward(attention_of(call, call.inputs[5].floats(), call.inputs[6].floats()),
                              call.inputs[7].floats(),
                              {call.output_or_scratch(0), call.output_or_scratch(1),
                               call.output_or_scratch(2), call.output_or_scratch(3)},
                              *call.context.scratch);
  }
};

/// Outputs: the result, the hidden values and the probabilities.
class AttendToTarget final : public Primitive {
 public:
  AttendToTarget() : Primitive({.name = "target_attention"}) {}

  void run(const KernelCall& call) const override {
    const Floats hidden = call.output_or_scratch(1);
    attend_to_target(attention_of(call, hidden, call.output_or_scratch(2)),
                     call.outputs[0].floats(), *call.context.scratch);
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    Vars inputs = call.inputs;
    inputs.insert(inputs.end(), {call.outputs[1], call.outputs[2], call.dy});
    const auto like = [&](size_t input) { return TensorType{.dims = inputs[input].dims()}; };
    return call.dy.program->add(std::make_shared<TargetAttentionGradient>(), inputs,
                                {like(0), like(1), like(2), like(3)});
  }

  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& call) const override {
    const int64_t width = call.result.dim(1).fixed();
    const auto apply = [&](const char* op, const std::string& a, const std::string& b) {
      return onnx.apply(op, {a, b});
    };
    const auto with_axis = [&](const std::string& x, int64_t axis) {
      return apply("Unsqueeze", x, onnx.sizes({axis}));
    };
    const auto weights = [&](int64_t first, int64_t end) {
      return onnx.apply("Slice", {call.inputs[3], onnx.sizes({first}), onnx.sizes({end})});
    };
    const std::string& items = call.inputs[0];
    const std::string products = apply("Mul", items, with_axis(call.inputs[1], 1));
    const std::string both = onnx.apply("Concat", {items, products}, {{"axis", int64_t{2}}});
    const std::string hidden = onnx.apply(
        "Relu",
        {apply("Add", apply("MatMul", both, weights(0, 2 * width)), with_axis(call.inputs[2], 1))});
    // `scores` and `mask` are both [records, 1, sequence_length].
    const std::string scores =
        apply("MatMul", weights(2 * width, (2 * width) + 1), onnx.transpose(hidden, {0, 2, 1}));
    const std::string mask = with_axis(call.inputs[4], 1);
    const std::string kept =
        onnx.apply("Where", {onnx.cast(mask, OnnxType::boolean), scores,
                             onnx.float_constant(std::numeric_limits<float>::lowest())});
    const std::string probabilities = apply("Mul", onnx.apply("Softmax", {kept}), mask);
    return apply("Squeeze", apply("MatMul", probabilities, items), onnx.sizes({1}));
  }
};

}  // namespace

Var target_attention(Var items, Var targets, Var offsets, Var weights, Var mask) {
  require_floats({items, targets, offsets, weights});
  if (items.rank() != 3 || offsets.rank() != 2 || offsets.dim(0) != items.dim(0) ||
      targets.dims() != Dims{items.dim(0), items.dim(2)} ||
      weights.dims() != Dims{(2 * items.dim(2).fixed()) + 1, offsets.dim(1)} ||
      mask.dims() != Dims{items.dim(0), items.dim(1)} || mask.type() != ElementType::boolean) {
    throw OperandError("has operands that do not fit a sequence of " + dims_text(items.dims()));
  }
  return items.program->add(std::make_shared<AttendToTarget>(),
                            {items, targets, offsets, weights, mask},
                            {{.dims = targets.dims()},
                             {.dims = {items.dim(0), items.dim(1), offsets.dim(1)}},
                             {.dims = mask.dims()}})[0];
}

}  // namespace edl::ops
