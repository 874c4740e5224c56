// Views that give a tensor another shape: reshapes and broadcasts.
#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/ops/primitive.h"
#include "core/ops/transpose.h"

namespace edl::ops {
namespace {

class Reshape final : public Primitive {
 public:
  Reshape() : Primitive({.name = "reshape", .is_view = true}) {}

  [[nodiscard]] std::optional<TensorLayout> view(const TensorLayout& input,
                                                 const Dims& result) const override {
    return input.reshaped(result);
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    return {reshape(call.dy, call.inputs[0].dims())};
  }

  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& call) const override {
    Dims dims = call.result.dims();
    // A size is a constant times the batch size to the power `records_power`. If just one axis
    // grows with the batch size, -1 lets ONNX infer its size.
    if (element_count(dims).records_power == 1) {
      for (Size& size : dims) size = size.is_fixed() ? size : -1;
    }
    return onnx.apply("Reshape", {call.inputs[0], onnx.sizes(dims)}, {{"allowzero", int64_t{1}}});
  }
};

class Broadcast final : public Primitive {
 public:
  Broadcast() : Primitive({.name = "broadcast", .is_view = true}) {}

  [[nodiscard]] std::optional<TensorLayout> view(const TensorLayout& input,
                                                 const Dims& result) const override {
    TensorLayout layout{input.type, result, Dims(result.size()), input.offset};
    const size_t added = result.size() - input.dims.size();
    for (size_t axis = 0; axis < input.dims.size(); ++axis) {
      if (input.dims[axis] != 1) layout.strides[added + axis] = input.strides[axis];
    }
    return layout;
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    return {sum_to(call.dy, call.inputs[0].dims())};
  }

  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& call) const override {
    return onnx.apply("Expand", {call.inputs[0], onnx.sizes(call.result.dims())});
  }
};

/// For each axis of `from`, the axes of `to` that it is split into. Nothing if a reshape of `from`
/// to `to` joins any axes.
std::optional<std::vector<Axes>> split_axes(const Dims& from, const Dims& to) {
  std::vector<Axes> parts(from.size());
  int64_t next = 0;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    for (Size left = from[axis]; next < std::ssize(to) && (left != 1 || to[next] == 1); ++next) {
      const std::optional<Size> rest = exact_quotient(left, to[next]);
      if (!rest) return {};
      left = *rest;
      parts[axis].push_back(next);
    }
  }
  return parts;
}

/// Reshapes a transposed value without a copy: splits the axes of its untransposed source, and then
/// transposes. Attention needs this several times, to split transposed values into heads.
Var split_in_memory_order(const Transposed& x, const std::vector<Axes>& parts, const Dims& dims) {
  Axes order;
  for (const int64_t axis : inverse_order(x.order)) {
    order.insert(order.end(), parts[axis].begin(), parts[axis].end());
  }
  const Dims in_memory = mapped(order, [&](int64_t axis) { return dims[axis]; });
  return transpose(reshape(x.source, in_memory), inverse_order(order));
}

}  // namespace

Var reshape(Var x, const Dims& dims) {
  if (element_count(dims) != element_count(x.dims())) {
    throw OperandError(fmt::format("cannot turn {} into {}", dims_text(x.dims()), dims_text(dims)));
  }
  if (dims == x.dims()) return x;
  if (x.made_by<Reshape>() != nullptr) return reshape(x.operand(0), dims);
  // x is transpose(view.source, view.order).
  if (const Transposed view = Transposed::of(x); view.moves_axes() && element_count(dims) != 0) {
    if (const auto parts = split_axes(x.dims(), dims))
      return split_in_memory_order(view, *parts, dims);
  }
  return apply_primitive(std::make_shared<Reshape>(), {x}, dims);
}

Var unsqueeze(Var x, int64_t axis) {
  if (axis < -x.rank() - 1 || axis > x.rank()) {
    throw OperandError(fmt::format("cannot add axis {} to {}", axis, dims_text(x.dims())));
  }
  Dims dims = x.dims();
  dims.insert(dims.begin() + (axis < 0 ? axis + x.rank() + 1 : axis), 1);
  return reshape(x, dims);
}

Var broadcast(Var x, const Dims& dims) {
  if (dims == x.dims()) return x;
  if (broadcast_dims(x.dims(), dims) != dims) {
    throw OperandError(
        fmt::format("cannot broadcast {} to {}", dims_text(x.dims()), dims_text(dims)));
  }
  const Transposed view = Transposed::of(x);
  if (view.moves_axes() && x.rank() == std::ssize(dims)) {
    Dims wanted = dims;
    for (int axis = 0; axis < x.rank(); ++axis) wanted[view.order[axis]] = dims[axis];
    return transpose(broadcast(view.source, wanted), view.order);
  }
  return apply_primitive(std::make_shared<Broadcast>(), {x}, dims);
}

}  // namespace edl::ops
