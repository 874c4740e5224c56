// The interface of a primitive, one operation in a program (a computation graph): its kernel, its
// gradient and its ONNX export. The function that adds a primitive to a program works out the
// shapes of its results. A `Var` is a tensor in a program.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "core/base/random.h"
#include "core/ops/onnx_emitter.h"
#include "core/ops/program.h"
#include "core/tensor/functions.h"
#include "core/tensor/scratch.h"

namespace edl {

class Lookup;

/// What the kernels have in common while a program runs on one minibatch.
struct RunContext {
  int64_t records = 0;
  int64_t max_records = 0;  // The records of a full minibatch.
  bool training = false;
  RandomKey random_key{0};
  Scratch* scratch = nullptr;

  /// Tells where each id's row lies in `rows`.
  const Lookup* lookup = nullptr;
  ConstFloats rows;      // The embedding tables' rows for the minibatch's ids.
  Floats row_gradients;  // The gradients of `rows`. They start at zero, and kernels add to them.
};

/// Outputs are row-major and uninitialised. If a primitive has several outputs, those that nothing
/// reads get no memory.
struct KernelCall {
  std::span<const Tensor> inputs;
  std::span<const Tensor> outputs;
  const RunContext& context;

  /// An output's floats, or scratch memory in place of an output that has none.
  [[nodiscard]] Floats output_or_scratch(size_t index) const {
    const Tensor& output = outputs[index];
    return output.data == nullptr ? context.scratch->take(output.count()) : output.floats();
  }
};

/// Only a primitive's first output has a gradient, `dy`.
struct GradientCall {
  Vars inputs;
  Vars outputs;
  Var dy;
};

struct PrimitiveTraits {
  std::string_view name;
  bool is_view = false;        // The result is a `view` of the first input, and no kernel runs.
  bool takes_strides = false;  // If false, the kernel's inputs arrive row-major.
  /// A bit for each input whose memory the output at index `in_place_output` may reuse, if nothing
  /// reads that input later. That output always has memory.
  uint8_t in_place_inputs = 0;
  uint8_t in_place_output = 0;
  /// The result depends on more than the inputs, so it is never folded into a constant.
  bool is_impure = false;
  /// The primitive reads trainable embedding tables, so it is differentiated even if none of its
  /// inputs needs a gradient.
  bool reads_trainable_tables = false;
  /// The kernel adds to `RunContext::row_gradients`, so it runs even if nothing reads its result.
  bool has_effect = false;
  /// The only result is quick to recompute in the backward pass, from inputs that the gradient
  /// needs anyway.
  bool is_cheap_to_recompute = false;
  bool can_write_bfloat16 = false;  // The kernel can write its only result as bfloat16.
};

/// Immutable, and shared by all copies of a program.
class Primitive {
 public:
  explicit Primitive(PrimitiveTraits traits) : traits_(traits) {}
  virtual ~Primitive() = default;

  [[nodiscard]] const PrimitiveTraits& traits() const { return traits_; }

  /// The kernel. Once warmed up it allocates nothing. Throws a UserError for values it cannot take.
  virtual void run(const KernelCall& /*call*/) const {}
  /// A view's layout within its input's memory. Nothing if the input must first be made row-major.
  [[nodiscard]] virtual std::optional<TensorLayout> view(const TensorLayout& /*input*/,
                                                         const Dims& /*result*/) const {
    return {};
  }

  /// Adds the operations that compute the inputs' gradients, and returns the gradients in order.
  /// Trailing inputs may be left out. A gradient that nothing needs is never computed.
  [[nodiscard]] virtual Vars gradient(const GradientCall& /*call*/) const { return {}; }

  /// Writes the first output in ONNX's operators, and returns its name. Empty for a primitive that
  /// only training uses, or that a plug-in adds.
  [[nodiscard]] virtual std::string write_onnx(OnnxEmitter& /*onnx*/,
                                               const OnnxCall& /*call*/) const {
    return "";
  }

  /// For fusion: this primitive with a bias as one more input, or followed by an activation
  /// function. Null if there is no such kernel.
  [[nodiscard]] virtual PrimitivePtr with_bias() const { return nullptr; }
  [[nodiscard]] virtual PrimitivePtr followed_by(Function /*function*/) const { return nullptr; }
  /// The elementwise function that this primitive applies to its one input, if that is all it does.
  [[nodiscard]] virtual std::optional<Function> function() const { return {}; }

  /// The indexes of the inputs that the kernel handles faster as bfloat16. The kernel gets either
  /// all of them as bfloat16, or none.
  [[nodiscard]] virtual std::vector<size_t> bfloat16_inputs(const Vars& /*inputs*/) const {
    return {};
  }

 private:
  PrimitiveTraits traits_;
};

/// Adds a primitive with one result, which has the element type of the first input.
inline Var apply_primitive(PrimitivePtr primitive, const Vars& inputs, const Dims& dims) {
  return inputs[0].program->add(std::move(primitive), inputs, {{inputs[0].type(), dims}})[0];
}

/// Throws an OperandError unless all of `operands` that are given hold floats.
void require_floats(const Vars& operands);

}  // namespace edl
