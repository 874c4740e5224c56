// Reverse-mode automatic differentiation: appends a program's backward pass to that program. A
// program is a computation graph, and a `Var` is one of its values.
#include "core/graph/gradients.h"

#include <algorithm>

#include "core/ops/ops.h"
#include "core/ops/primitive.h"
#include "core/ops/slices.h"

namespace edl {
namespace {

/// Sums one value's gradient over the operations that read the value. The gradients from slices of
/// the value are added in one operation, so that each does not need a tensor of the full size.
class GradientSum {
 public:
  void add(Var part) {
    if (ops::is_slice_gradient(part)) {
      slices_.push_back(part);
    } else {
      sum_ = sum_ ? sum_ + part : part;
    }
  }

  /// Returns an empty Var if nothing was added.
  [[nodiscard]] Var total() const {
    if (slices_.empty()) return sum_;
    const Var slices = ops::add_slice_gradients(slices_);
    return sum_ ? sum_ + slices : slices;
  }

 private:
  Var sum_;
  Vars slices_;
};

/// For each value, whether it needs a gradient: it is a float that depends on a parameter or on a
/// trainable embedding table.
std::vector<bool> values_needing_gradients(const Program& program, const Vars& parameters) {
  std::vector<bool> needs_gradient(program.value_count());
  for (const Var parameter : parameters) needs_gradient[parameter.id] = true;
  for (const ProgramNode& node : program.nodes()) {
    if (node.primitive->traits().reads_trainable_tables ||
        std::ranges::any_of(node.inputs, [&](int id) { return needs_gradient[id]; })) {
      needs_gradient[node.outputs[0]] =
          program.value(node.outputs[0]).type.element == ElementType::float32;
    }
  }
  return needs_gradient;
}

}  // namespace

Vars add_gradients(Var y, Var dy, const Vars& parameters) {
  Program& program = *y.program;
  const std::vector<bool> needs_gradient = values_needing_gradients(program, parameters);
  std::vector<GradientSum> sums(program.value_count());
  std::vector<Var> totals(program.value_count());
  sums[y.id].add(dy);
  for (int index = program.value(y.id).node; index >= 0; --index) {
    const ProgramNode& node = program.nodes()[index];
    const int output = node.outputs[0];
    if (!needs_gradient[output]) continue;
    program.set_layer(node.layer);  // Attributes the new nodes to the same layer of the model.
    totals[output] = sums[output].total();
    if (!totals[output]) continue;
    const Vars parts = node.primitive->gradient(
        {program.vars(node.inputs), program.vars(node.outputs), totals[output]});
    for (size_t i = 0; i < std::min(parts.size(), node.inputs.size()); ++i) {
      if (!parts[i] || !needs_gradient[node.inputs[i]]) continue;
      EDL_ASSERT(parts[i].dims() == program.value(node.inputs[i]).type.dims);
      sums[node.inputs[i]].add(parts[i]);
    }
  }
  Vars gradients;
  for (const Var parameter : parameters) gradients.push_back(totals[parameter.id]);
  return gradients;
}

}  // namespace edl
