// Slices tensors along an axis, and concatenates them. A slice's bounds may depend on the number
// of records in the minibatch: a Size is count * records^records_power. `takes_strides` marks a
// kernel whose inputs need not be contiguous. A Var is a tensor in the computation graph.
#include "core/ops/slices.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/ops/primitive.h"
#include "core/ops/transpose.h"
#include "core/tensor/elementwise.h"

namespace edl::ops {
namespace {

Tensor part_of(Tensor whole, const Slice& part, int64_t records) {
  whole.data += part.start.at(records) * whole.strides[part.axis] * element_bytes(whole.type);
  whole.shape[part.axis] = part.count.at(records);
  whole.strides[part.axis] *= part.step;
  return whole;
}

/// The gradient of a sliced tensor: zeros, with input i added to the slice `parts[i]`.
class SliceGradient final : public Primitive {
 public:
  explicit SliceGradient(std::vector<Slice> slices)
      : Primitive({.name = "slice_gradient", .takes_strides = true}), parts(std::move(slices)) {}

  void run(const KernelCall& call) const override {
    fill_zeros(call.outputs[0].floats());
    for (size_t i = 0; i < parts.size(); ++i) {
      const Tensor part = part_of(call.outputs[0], parts[i], call.context.records);
      apply_binary(Binary::add, part, call.inputs[i], part);
    }
  }

  std::vector<Slice> parts;
};

class TakeSlice final : public Primitive {
 public:
  explicit TakeSlice(Slice part) : Primitive({.name = "slice", .is_view = true}), part_(part) {}

  [[nodiscard]] std::optional<TensorLayout> view(const TensorLayout& input,
                                                 const Dims& result) const override {
    TensorLayout layout{input.type, result, input.strides, input.offset};
    // The offset is a list of Sizes to add up.
    if (part_.start != 0) layout.offset.push_back(part_.start * input.strides[part_.axis]);
    layout.strides[part_.axis] = input.strides[part_.axis] * part_.step;
    return layout;
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    return {apply_primitive(std::make_shared<SliceGradient>(std::vector{part_}), {call.dy},
                            call.inputs[0].dims())};
  }

  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& call) const override {
    Size end = part_.start + (part_.count * part_.step);
    if (end.count < 0) end = INT64_MIN;  // ONNX counts a negative end from the back.
    return onnx.apply("Slice", {call.inputs[0], onnx.sizes({part_.start}), onnx.sizes({end}),
                                onnx.sizes({part_.axis}), onnx.sizes({part_.step})});
  }

 private:
  Slice part_;
};

class Concatenate final : public Primitive {
 public:
  explicit Concatenate(std::vector<Slice> parts)
      : Primitive({.name = "concatenate", .takes_strides = true}), parts_(std::move(parts)) {}

  void run(const KernelCall& call) const override {
    for (size_t i = 0; i < parts_.size(); ++i) {
      copy_tensor(call.inputs[i], part_of(call.outputs[0], parts_[i], call.context.records));
    }
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    Vars gradients;
    for (const Slice& part : parts_) gradients.push_back(slice(call.dy, part));
    return gradients;
  }

  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& call) const override {
    return onnx.apply("Concat", call.inputs, {{"axis", parts_[0].axis}});
  }

 private:
  std::vector<Slice> parts_;
};

bool lies_within(const Slice& part, Size length) {
  if (part.step == 0 || part.start.count < 0 || part.count.count < 0) return false;
  if (!length.is_fixed()) {
    const Size end = part.start + part.count;
    return part.step == 1 && end.records_power <= length.records_power && end.count <= length.count;
  }
  const int64_t last = (part.start + ((part.count - 1) * part.step)).fixed();
  return part.start.count < length.count && last >= 0 && last < length.count;
}

}  // namespace

Var slice(Var x, Slice part) {
  part.axis = x.axis(part.axis);  // Resolves a negative axis.
  if (part.count == 0) part.start = 0;
  if (part.count == 0 || part.count == 1) part.step = 1;
  if (part.start == 0 && part.count == x.dim(part.axis) && part.step == 1) return x;
  if (part.count != 0 && !lies_within(part, x.dim(part.axis))) {
    throw OperandError(fmt::format("cannot take {} places from place {} of axis {} in {}",
                                   size_text(part.count), size_text(part.start), part.axis,
                                   dims_text(x.dims())));
  }
  // `x` is transpose(input.source, input.order). The slice is taken from the source, whose axes are
  // in memory order, and then transposed.
  const Transposed input = Transposed::of(x);
  part.axis = input.order[part.axis];
  Dims dims = input.source.dims();
  dims[part.axis] = part.count;
  return transpose(apply_primitive(std::make_shared<TakeSlice>(part), {input.source}, dims),
                   input.order);
}

Var concatenate(const Vars& parts, int64_t axis) {
  if (parts.empty()) throw OperandError("needs something to join");
  axis = parts[0].axis(axis);
  if (parts.size() == 1) return parts[0];
  Dims dims = parts[0].dims();
  Axes order = Transposed::of(parts[0]).order;
  for (const Var part : parts) {
    if (part.rank() == std::ssize(dims)) dims[axis] = part.dim(axis);
    if (part.dims() != dims || part.type() != parts[0].type()) {
      throw OperandError(fmt::format("cannot join {} and {} along axis {}, or their types differ",
                                     dims_text(parts[0].dims()), dims_text(part.dims()), axis));
    }
    // Joins in the memory order of the first transposed part. The first part alone cannot decide,
    // since it may be padding: a broadcast constant, which suits any order.
    if (std::ranges::is_sorted(order)) order = Transposed::of(part).order;
  }

  Vars reordered;
  std::vector<Slice> slices;
  Size length = 0;
  for (const Var part : parts) {
    reordered.push_back(transpose(part, inverse_order(order)));
    slices.push_back({order[axis], length, part.dim(axis)});
    length = length + part.dim(axis);
  }
  dims = reordered[0].dims();
  dims[order[axis]] = length;
  return transpose(apply_primitive(std::make_shared<Concatenate>(slices), reordered, dims), order);
}

bool is_slice_gradient(Var gradient) {
  const auto* primitive = gradient.made_by<SliceGradient>();
  return primitive != nullptr && primitive->parts.size() == 1;
}

Var add_slice_gradients(const Vars& gradients) {
  Vars parts;
  std::vector<Slice> slices;
  for (const Var gradient : gradients) {
    parts.push_back(gradient.operand(0));
    slices.push_back(gradient.made_by<SliceGradient>()->parts[0]);
  }
  return apply_primitive(std::make_shared<SliceGradient>(slices), parts, gradients[0].dims());
}

}  // namespace edl::ops
