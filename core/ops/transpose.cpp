#include "core/ops/transpose.h"

#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "core/ops/primitive.h"

namespace edl::ops {
namespace {

Axes all_axes(int rank) {
  Axes axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

template <typename List>
List reordered(const List& list, const Axes& order) {
  List result;
  for (const int64_t axis : order) result.push_back(list[axis]);
  return result;
}

class Transpose final : public Primitive {
 public:
  explicit Transpose(Axes axes)
      : Primitive({.name = "transpose", .is_view = true}), order(std::move(axes)) {}

  [[nodiscard]] std::optional<TensorLayout> view(const TensorLayout& input,
                                                 const Dims& result_dims) const override {
    return TensorLayout{input.type, result_dims, reordered(input.strides, order), input.offset};
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    return {transpose(call.dy, inverse_order(order))};
  }

  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& call) const override {
    return onnx.transpose(call.inputs[0], order);
  }

  Axes order;
};

}  // namespace

// Describes `x` as transpose(source, order), where `source` is not itself a transpose.
Transposed Transposed::of(Var x) {
  const auto* primitive = x.made_by<Transpose>();
  if (primitive == nullptr) return {x, all_axes(x.rank())};
  return {x.operand(0), primitive->order};
}

bool Transposed::moves_axes() const { return !std::ranges::is_sorted(order); }

Axes inverse_order(const Axes& order) {
  Axes inverse(order.size());
  for (int64_t axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

Var transpose(Var x, const Axes& order) {
  if (std::ssize(order) != x.rank() || !std::ranges::is_permutation(order, all_axes(x.rank()))) {
    throw OperandError(fmt::format("cannot put the axes of {} in the order {}", dims_text(x.dims()),
                                   shape_text(order)));
  }
  Transposed combined = Transposed::of(x);
  combined.order = reordered(combined.order, order);
  if (!combined.moves_axes()) return combined.source;
  return apply_primitive(std::make_shared<Transpose>(combined.order), {combined.source},
                         reordered(x.dims(), order));
}

Var move_axis(Var x, int64_t from, int64_t to) {
  Axes order = all_axes(x.rank());
  order.erase(order.begin() + x.axis(from));
  order.insert(order.begin() + x.axis(to), x.axis(from));
  return transpose(x, order);
}

// Applies the elementwise operation `build` with the largest operand's transpose undone, and
// transposes the result instead. Neighbouring transposes can then cancel, and move no data.
Var in_memory_order(const Vars& operands, const std::function<Var(const Vars&)>& build) {
  Dims dims;
  for (const Var operand : operands) dims = broadcast_dims(dims, operand.dims());
  const auto largest = std::ranges::find(operands, dims, &Var::dims);
  if (largest == operands.end() || !Transposed::of(*largest).moves_axes()) return build(operands);

  const Axes order = Transposed::of(*largest).order;
  Vars undone;
  for (Var operand : operands) {
    while (operand.rank() > 0 && operand.rank() < std::ssize(dims)) operand = unsqueeze(operand, 0);
    undone.push_back(operand.rank() == 0 ? operand : transpose(operand, inverse_order(order)));
  }
  return transpose(build(undone), order);
}

}  // namespace edl::ops
