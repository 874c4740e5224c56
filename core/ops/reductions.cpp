// Sums and maxima over a tensor's axes. Each primitive (an operation with its own kernel) reduces
// one axis, so adjacent reduced axes are first merged into one.
#include "core/tensor/reductions.h"

#include <algorithm>
#include <functional>

#include <fmt/core.h>

#include "core/ops/primitive.h"
#include "core/ops/transpose.h"

namespace edl::ops {
namespace {

class Sum final : public Primitive {
 public:
  /// The kernel is chosen from the symbolic dims and not from the shape at run time, so that a
  /// minibatch of one record uses the same kernel as any other.
  Sum(Var x, int axis)
      : Primitive({"sum"}),
        axis_(axis),
        is_innermost_(element_count(Dims(x.dims().begin() + axis + 1, x.dims().end())) == 1) {}

  void run(const KernelCall& call) const override {
    const Tensor& x = call.inputs[0];
    const Tensor& y = call.outputs[0];
    if (x.type == ElementType::int64) {
      sum_integers(along_axis(x, axis_), x.elements<const int64_t>(), y.elements<int64_t>());
    } else if (is_innermost_) {
      sum_rows(x.floats(), x.shape[axis_], y.floats());
    } else {
      sum_columns(along_axis(x, axis_), x.floats(), y.floats(), *call.context.scratch);
    }
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    return {broadcast(call.dy, call.inputs[0].dims())};
  }

  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& call) const override {
    return onnx.apply("ReduceSum", {call.inputs[0], onnx.sizes({axis_})});
  }

 private:
  int axis_;
  bool is_innermost_;
};

class Max final : public Primitive {
 public:
  Max(int axis, bool gives_index)
      : Primitive({gives_index ? "argmax" : "max"}), axis_(axis), gives_index_(gives_index) {}

  void run(const KernelCall& call) const override {
    const Tensor& y = call.outputs[0];
    // The last two arguments receive the maxima and their indices. An empty tensor omits either.
    find_maxima(along_axis(call.inputs[0], axis_), call.inputs[0], gives_index_ ? Tensor() : y,
                gives_index_ ? y : Tensor{.type = ElementType::int64});
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    const Var is_maximum = cast(equal(call.inputs[0], call.outputs[0]), ElementType::float32);
    return {is_maximum * (call.dy / sum(is_maximum, {axis_}, /*keep_axes=*/true))};
  }

  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& call) const override {
    // ReduceMax is avoided: it takes its axes differently in opsets 17 and 20, and we export both.
    const OnnxAttributes axis = {{"axis", int64_t{axis_}}};
    const std::string indices = onnx.apply("ArgMax", call.inputs, axis);
    return gives_index_ ? indices : onnx.apply("GatherElements", {call.inputs[0], indices}, axis);
  }

 private:
  int axis_;
  bool gives_index_;
};

class CumulativeSum final : public Primitive {
 public:
  explicit CumulativeSum(int axis) : Primitive({"cumulative_sum"}), axis_(axis) {}

  void run(const KernelCall& call) const override {
    cumulative_sums(along_axis(call.inputs[0], axis_), call.inputs[0], call.outputs[0]);
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    const auto reversed = [&](Var x) {
      const Size length = x.dim(axis_);
      const Var last = size_value(*x.program, length) - 1;
      return gather(x, last - iota(*x.program, length), axis_);
    };
    return {reversed(cumulative_sum(reversed(call.dy), axis_))};
  }

  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& call) const override {
    return onnx.apply("CumSum", {call.inputs[0], onnx.size(axis_)});
  }

 private:
  int axis_;
};

/// Applies a primitive that reduces `axis` to length 1.
Var reduce_along(PrimitivePtr primitive, Var x, int axis, ElementType type) {
  Dims dims = x.dims();
  dims[axis] = 1;
  return x.program->add(std::move(primitive), {x}, {{type, dims}})[0];
}

void require_elements(Var x, int axis) {
  if (x.dim(axis) == 0) throw OperandError("has no maximum in " + dims_text(x.dims()));
}

void require_numbers(Var x) {
  if (x.type() == ElementType::boolean) throw OperandError("takes no booleans");
}

/// Calls `reduce(x, axis)` once for each group of `axes` that are adjacent in memory.
Var reduce_axes(Var x, const Axes& axes, bool keep_axes,
                const std::function<Var(Var, int)>& reduce) {
  // If x is transpose(source, order), this reduces `source`, whose axes are in memory order.
  // Otherwise `source` is x itself.
  const Transposed transposed = Transposed::of(x);
  std::vector<bool> reduced(x.rank());
  for (const int64_t axis : axes) reduced[transposed.order[x.axis(axis)]] = true;

  Var y = transposed.source;
  Dims dims = y.dims();
  for (int end = x.rank(); end > 0; --end) {
    if (!reduced[end - 1]) continue;
    int begin = end - 1;
    while (begin > 0 && reduced[begin - 1]) --begin;
    const Size length = element_count(Dims(dims.begin() + begin, dims.begin() + end));
    std::fill(dims.begin() + begin, dims.begin() + end, 1);
    Dims merged = dims;
    merged[begin] = length;
    y = reshape(y, merged);
    if (length != 1) y = reduce(y, begin);
    end = begin + 1;
  }
  y = transpose(y, transposed.order);
  if (keep_axes) return y;
  Dims kept;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!reduced[transposed.order[axis]]) kept.push_back(x.dim(axis));
  }
  return reshape(y, kept);
}

}  // namespace

Var sum(Var x, const Axes& axes, bool keep_axes) {
  require_numbers(x);
  return reduce_axes(x, axes, keep_axes, [](Var merged, int axis) {
    if (merged.dim(axis) != 0) {
      return reduce_along(std::make_shared<Sum>(merged, axis), merged, axis, merged.type());
    }
    Dims dims = merged.dims();
    dims[axis] = 1;
    return broadcast(scalar_like(merged, 0), dims);
  });
}

Var mean(Var x, const Axes& axes, bool keep_axes) {
  Dims lengths(x.rank(), 1);
  for (const int64_t axis : axes) lengths[x.axis(axis)] = x.dim(axis);
  return sum(x, axes, keep_axes) / cast(size_value(*x.program, element_count(lengths)), x.type());
}

// Undoes a broadcast from `dims`, by summing over the axes that it added or stretched.
Var sum_to(Var x, const Dims& dims) {
  const int64_t added = x.rank() - std::ssize(dims);
  Axes axes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (axis < added || dims[axis - added] != x.dim(axis)) axes.push_back(axis);
  }
  return reshape(sum(x, axes, /*keep_axes=*/true), dims);
}

Var max(Var x, const Axes& axes, bool keep_axes) {
  return reduce_axes(x, axes, keep_axes, [](Var merged, int axis) {
    require_elements(merged, axis);
    return reduce_along(std::make_shared<Max>(axis, /*gives_index=*/false), merged, axis,
                        merged.type());
  });
}

Var argmax(Var x, int64_t axis, bool keep_axis) {
  const int index = x.axis(axis);
  require_elements(x, index);
  const Var indices = reduce_along(std::make_shared<Max>(index, /*gives_index=*/true), x, index,
                                   ElementType::int64);
  return sum(indices, {index}, keep_axis);  // The axis has length 1, so this can only drop it.
}

Var cumulative_sum(Var x, int64_t axis) {
  require_numbers(x);
  return apply_primitive(std::make_shared<CumulativeSum>(x.axis(axis)), {x}, x.dims());
}

Var log_sum_exp(Var x, const Axes& axes, bool keep_axes) {
  const Var largest = stop_gradient(max(x, axes, /*keep_axes=*/true));
  const Var is_finite = less(apply(Function::abs, largest), scalar_like(x, INFINITY));
  const Var shift = where(is_finite, largest, scalar_like(x, 0));
  return sum(log(sum(exp(x - shift), axes, /*keep_axes=*/true)) + shift, axes, keep_axes);
}

}  // namespace edl::ops
