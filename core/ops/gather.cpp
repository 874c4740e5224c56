// The graph operations `gather`, which reads slices by index, and `scatter_add`, which sums slices
// by index. Each is the other's gradient. With `wraps`, a negative index counts from the end.
#include <fmt/core.h>

#include "core/base/text.h"
#include "core/ops/ops.h"
#include "core/ops/primitive.h"
#include "core/tensor/reductions.h"

namespace edl::ops {
namespace {

std::span<const int64_t> checked_indices(const Tensor& indices, int64_t length, bool wraps) {
  const std::span<const int64_t> all = indices.elements<const int64_t>();
  for (const int64_t index : all) {
    if (index >= (wraps ? -length : 0) && index < length) continue;
    throw UserError({.code = "invalid_data",
                     .message = fmt::format("the model looks up the index {} among {}", index,
                                            counted(length, "row")),
                     .hint = "an id in the data is negative or past its embedding's end, or a "
                             "length is past its list's"});
  }
  return all;
}

class Gather final : public Primitive {
 public:
  Gather(int axis, bool wraps) : Primitive({"gather"}), axis_(axis), wraps_(wraps) {}

  void run(const KernelCall& call) const override {
    // Views the input as [outer, length, inner], where `length` is the size of the indexed axis.
    const AlongAxis axis = along_axis(call.inputs[0], axis_);
    gather_along(axis, call.inputs[0], checked_indices(call.inputs[1], axis.length, wraps_),
                 call.outputs[0]);
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    return {scatter_add(call.dy, call.inputs[1], axis_, call.inputs[0].dim(axis_))};
  }

  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& call) const override {
    return onnx.apply("Gather", call.inputs, {{"axis", int64_t{axis_}}});
  }

 private:
  int axis_;
  bool wraps_;
};

/// Sums values [outer, n, inner] into a result [outer, length, inner], at the indices [n].
class ScatterAdd final : public Primitive {
 public:
  ScatterAdd() : Primitive({"scatter_add"}) {}

  void run(const KernelCall& call) const override {
    const AlongAxis axis = along_axis(call.outputs[0], /*axis=*/1);
    scatter_add_along(axis, call.inputs[0].floats(),
                      checked_indices(call.inputs[1], axis.length, /*wraps=*/true),
                      call.outputs[0].floats());
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    return {gather(call.dy, call.inputs[1], /*axis=*/1)};
  }

  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& call) const override {
    const std::string zeros =
        onnx.apply("Expand", {onnx.float_constant(0), onnx.sizes(call.result.dims())});
    const std::string column = onnx.apply("Unsqueeze", {call.inputs[1], onnx.sizes({1})});
    const std::string indices =
        onnx.apply("Expand", {column, onnx.sizes(call.result.operand(0).dims())});
    return onnx.apply("ScatterElements", {zeros, indices, call.inputs[0]},
                      {{"axis", int64_t{1}}, {"reduction", "add"}});
  }
};

void require_integers(Var indices) {
  if (indices.type() != ElementType::int64) throw OperandError("needs whole numbers as indices");
}

/// Returns `dims` with the axes [axis, axis + count) replaced by `middle`.
Dims with_axes_replaced(Dims dims, int64_t axis, int64_t count, const Dims& middle) {
  dims.insert(dims.erase(dims.begin() + axis, dims.begin() + axis + count), middle.begin(),
              middle.end());
  return dims;
}

}  // namespace

Var gather(Var x, Var indices, int64_t axis, bool wraps) {
  require_integers(indices);
  const int along = x.axis(axis);
  const Dims dims = with_axes_replaced(x.dims(), along, 1, indices.dims());
  const Size length = x.dim(along);
  // One constant index is a slice. A Size is fixed if it does not depend on the batch size.
  if (indices.constant_value() && element_count(indices.dims()) == 1 && length.is_fixed()) {
    const int64_t index = indices.constant_value()->elements<int64_t>()[0];
    return reshape(slice(x, {along, index < 0 ? length + index : index, /*count=*/1}), dims);
  }
  return apply_primitive(std::make_shared<Gather>(along, wraps), {x, indices}, dims);
}

Var scatter_add(Var rows, Var indices, int64_t axis, Size length) {
  require_floats({rows});
  require_integers(indices);
  const Dims& dims = rows.dims();
  if (axis < 0 || axis + indices.rank() > rows.rank() ||
      with_axes_replaced(dims, axis, indices.rank(), indices.dims()) != dims) {
    throw OperandError(fmt::format("cannot place {} by the indices {} at axis {}", dims_text(dims),
                                   dims_text(indices.dims()), axis));
  }
  const Size outer = element_count(Dims(dims.begin(), dims.begin() + axis));
  const Size count = element_count(indices.dims());
  const Size inner = element_count(Dims(dims.begin() + axis + indices.rank(), dims.end()));
  const Var sums = apply_primitive(
      std::make_shared<ScatterAdd>(),
      {reshape(rows, {outer, count, inner}), reshape(indices, {count})}, {outer, length, inner});
  return reshape(sums, with_axes_replaced(dims, axis, indices.rank(), {length}));
}

}  // namespace edl::ops
