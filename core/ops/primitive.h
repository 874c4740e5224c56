// What each primitive provides. The function that adds it to a program is its shape rule.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "core/base/random.h"
#include "core/ops/onnx_form.h"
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
  RandomKey key{0};
  Scratch* scratch = nullptr;

  const Lookup* lookup = nullptr;
  ConstFloats rows;      // The embedding tables' rows for the minibatch's ids.
  Floats row_gradients;  // Starts at zero, and is added to.
};

/// Outputs are row-major and uninitialised. Where a primitive has several, one that nothing reads
/// has no memory.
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
  bool is_view = false;        // It has a `view` of its first input, and no kernel.
  bool takes_strides = false;  // If false, its inputs arrive row-major.
  /// A bit for each input whose memory `in_place_output` takes over, if nothing reads it later.
  /// That output always has memory.
  uint8_t in_place_inputs = 0;
  uint8_t in_place_output = 0;
  bool varies = false;      // Its result follows from more than its inputs, so it is never folded.
  bool learns = false;      // It reads tables that train, so its gradient rule is always applied.
  bool has_effect = false;  // It adds to the rows' gradients, so it runs although nothing reads it.
  /// Its one result is quick to compute again, from inputs that its gradient needs anyway.
  bool is_cheap = false;
  bool can_write_bfloat16 = false;  // Its one result may be given that type in place of floats.
};

/// Immutable, and shared by all copies of a program.
class Primitive {
 public:
  explicit Primitive(PrimitiveTraits traits) : traits_(traits) {}
  virtual ~Primitive() = default;

  [[nodiscard]] const PrimitiveTraits& traits() const { return traits_; }

  /// The kernel. Once warmed up it allocates nothing. Throws a UserError for values it cannot take.
  virtual void run(const KernelCall& /*call*/) const {}
  /// The result's place within its input. Nothing if the input must first be made row-major.
  [[nodiscard]] virtual std::optional<TensorLayout> view(const TensorLayout& /*input*/,
                                                         const Dims& /*result*/) const {
    return {};
  }

  /// The gradients of the first inputs, in order. Those that nothing needs cost nothing.
  [[nodiscard]] virtual Vars gradient(const GradientCall& /*call*/) const { return {}; }

  /// Writes the first output in ONNX's operators, and returns its name. Empty for a primitive that
  /// only training uses, or that a plug-in adds.
  [[nodiscard]] virtual std::string write_onnx(OnnxForm& /*onnx*/, const OnnxCall& /*call*/) const {
    return "";
  }

  /// For fusion: this primitive with a bias as one more input, or followed by a function. Null if
  /// there is no such kernel.
  [[nodiscard]] virtual PrimitivePtr with_bias() const { return nullptr; }
  [[nodiscard]] virtual PrimitivePtr followed_by(Function /*function*/) const { return nullptr; }
  /// The function that this primitive applies to its one input, if it does nothing else.
  [[nodiscard]] virtual std::optional<Function> function() const { return {}; }

  /// The inputs that the kernel can take as bfloat16 with a gain. It takes all of those so, or
  /// none.
  [[nodiscard]] virtual std::vector<size_t> bfloat16_inputs(const Vars& /*inputs*/) const {
    return {};
  }

 private:
  PrimitiveTraits traits_;
};

/// Adds a primitive with one result, whose elements are like those of its first input.
inline Var apply_primitive(PrimitivePtr primitive, const Vars& inputs, const Dims& dims) {
  return inputs[0].program->add(std::move(primitive), inputs, {{inputs[0].type(), dims}})[0];
}

/// Throws an OperandError unless all of `operands` that are given hold floats.
void require_floats(const Vars& operands);

}  // namespace edl
