#include <algorithm>

#include <fmt/core.h>

#include "core/ops/primitive.h"
#include "core/ops/transpose.h"
#include "core/tensor/bfloat16.h"
#include "core/tensor/elementwise.h"
#include "core/tensor/matrix.h"
#include "core/tensor/parallel.h"

namespace edl::ops {
namespace {

/// In a batched product, the matrix of the operand `x` that goes into matrix number `index` of
/// `result`. Batch axes of size 1 are broadcast.
Matrix matrix_at(const Tensor& x, const Tensor& result, int64_t index) {
  const auto* data = reinterpret_cast<const float*>(x.data);
  for (int axis = x.rank - 3; axis >= 0; --axis) {
    const int64_t size = result.shape[result.rank - x.rank + axis];
    if (x.shape[axis] != 1) data += index % size * x.strides[axis];
    index /= size;
  }
  return {data, x.shape[x.rank - 2], x.shape[x.rank - 1], x.strides[x.rank - 2],
          x.strides[x.rank - 1]};
}

/// All rows of `x` as one matrix, if they lie equally far apart.
std::optional<Matrix> all_rows(const Tensor& x) {
  Matrix matrix{reinterpret_cast<const float*>(x.data), 1, x.shape[x.rank - 1]};
  matrix.column_stride = x.strides[x.rank - 1];
  for (int axis = x.rank - 2; axis >= 0; --axis) {
    if (x.shape[axis] == 1) continue;
    if (matrix.rows == 1) matrix.row_stride = x.strides[axis];
    if (x.strides[axis] != matrix.row_stride * matrix.rows) return {};
    matrix.rows *= x.shape[axis];
  }
  return matrix;
}

Var as_rows(Var x) {
  return reshape(x, {element_count(Dims(x.dims().begin(), x.dims().end() - 1)), x.dim(-1)});
}

Var transposed(Var x) { return move_axis(x, -1, -2); }

/// The product a · b as the gradient of `operand`, laid out in memory as `operand` is: by rows or
/// by columns.
Var product_laid_out_as(Var operand, Var a, Var b) {
  const Axes order = Transposed::of(operand).order;
  const bool by_columns = order[order.size() - 2] == std::ssize(order) - 1;
  const Var product = by_columns ? transposed(matmul(transposed(b), transposed(a))) : matmul(a, b);
  return sum_to(product, operand.dims());
}

/// The backward pass of a fused bias and ReLU. Inputs: dy and y. Outputs: dy where y > 0 and 0
/// elsewhere, and the column sums of that first output, which are the bias's gradient.
class BiasReluGradient final : public Primitive {
 public:
  // The bit mask lets the first output reuse the memory of input 0.
  BiasReluGradient() : Primitive({.name = "bias_relu_gradient", .in_place_inputs = 0b01}) {}

  void run(const KernelCall& call) const override {
    const Floats dy = call.outputs[0].floats();
    if (call.inputs[0].data != call.outputs[0].data) copy_floats(call.inputs[0].floats(), dy);
    epilogue_backward(call.inputs[1].floats(), dy, call.outputs[1].floats(), *call.context.scratch);
  }
};

/// Inputs: a, b and, with `has_bias`, a contiguous bias.
class Matmul final : public Primitive {
 public:
  Matmul(bool has_bias, bool relu)
      : Primitive({.name = "matmul", .takes_strides = true}), has_bias_(has_bias), relu_(relu) {}

  void run(const KernelCall& call) const override {
    Tensor a = call.inputs[0];
    Tensor b = call.inputs[1];
    const OperandFormat precision =
        a.type == ElementType::bfloat16 ? OperandFormat::bfloat16_pairs : OperandFormat::floats;
    if (precision == OperandFormat::bfloat16_pairs) {
      // Packs two neighbouring bfloat16 values along the summed axis into each 32-bit element.
      a = paired_along(a.rank - 1, a, *call.context.scratch);
      b = paired_along(b.rank - 2, b, *call.context.scratch);
    }
    const Tensor& y = call.outputs[0];
    const Epilogue epilogue{has_bias_ ? call.inputs[2].floats() : Floats(), relu_};
    float* result = y.floats().data();
    if (const std::optional<Matrix> rows = b.rank == 2 ? all_rows(a) : std::nullopt) {
      multiply(*rows, matrix_at(b, y, 0), result, epilogue, Write::replace, precision);
      return;
    }
    const int64_t y_floats = y.shape[y.rank - 2] * y.shape[y.rank - 1];
    const auto product = [&](int64_t i) {
      multiply(matrix_at(a, y, i), matrix_at(b, y, i), result + (i * y_floats), epilogue,
               Write::replace, precision);
    };
    const int64_t count = y.count() / y_floats;
    if (count >= compute_threads()) {
      // The cost of one product, in floats copied: 8 multiply-adds cost about as much as one copy.
      const int64_t floats_each = y_floats * ceil_div(a.shape[a.rank - 1], 8);
      parallel_each(count, floats_each, product);
    } else {
      for (int64_t i = 0; i < count; ++i) product(i);
    }
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    const Var a = call.inputs[0];
    const Var b = call.inputs[1];
    Var dy = call.dy;
    Var bias;
    if (relu_) {
      const Vars both = dy.program->add(std::make_shared<BiasReluGradient>(), {dy, call.outputs[0]},
                                        {{.dims = dy.dims()}, {.dims = {dy.dim(-1)}}});
      dy = both[0];
      if (has_bias_) bias = reshape(both[1], call.inputs[2].dims());
    } else if (has_bias_) {
      bias = sum_to(dy, call.inputs[2].dims());
    }
    const Var db = b.rank() == 2 ? product_laid_out_as(b, transposed(as_rows(a)), as_rows(dy))
                                 : product_laid_out_as(b, transposed(a), dy);
    const Var da =
        b.rank() == 2 ? matmul(dy, transposed(b)) : product_laid_out_as(a, dy, transposed(b));
    return {da, db, bias};
  }

  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& call) const override {
    return onnx.apply("MatMul", call.inputs);
  }

  // These two fuse a bias or a ReLU into the product, or return null if they cannot.
  [[nodiscard]] PrimitivePtr with_bias() const override {
    return has_bias_ || relu_ ? nullptr
                              : std::make_shared<Matmul>(/*has_bias=*/true, /*relu=*/false);
  }
  [[nodiscard]] PrimitivePtr followed_by(Function function) const override {
    return function == Function::relu ? std::make_shared<Matmul>(has_bias_, /*relu=*/true)
                                      : nullptr;
  }

  /// A product with a small dimension stays in float32: rounding its operands to bfloat16 would
  /// take longer than it saves.
  [[nodiscard]] std::vector<size_t> bfloat16_inputs(const Vars& inputs) const override {
    const Dims& a = inputs[0].dims();
    const Var b = inputs[1];
    const Size rows = b.rank() == 2 ? element_count(Dims(a.begin(), a.end() - 1)) : a[a.size() - 2];
    for (const Size side : {rows, b.dim(-2), b.dim(-1)}) {
      if (side.is_fixed() && side.count < 32) return {};
    }
    return {0, 1};
  }

 private:
  bool has_bias_;
  bool relu_;
};

}  // namespace

Var matmul(Var a, Var b) {
  require_floats({a, b});
  if (a.rank() == 0 || b.rank() == 0 || a.dim(-1) != b.dim(b.rank() == 1 ? 0 : -2)) {
    throw OperandError(
        fmt::format("cannot multiply {} by {}", dims_text(a.dims()), dims_text(b.dims())));
  }
  if (b.rank() == 1) return sum(matmul(a, unsqueeze(b, 1)), {-1});
  if (a.rank() == 1) return sum(matmul(unsqueeze(a, 0), b), {-2});

  // If `a` is a transpose that leaves the last axis in place, multiply first and transpose after.
  const Transposed view = Transposed::of(a);
  if (b.rank() == 2 && view.moves_axes() && view.order.back() == a.rank() - 1) {
    return transpose(matmul(view.source, b), view.order);
  }
  Dims dims = broadcast_dims(Dims(a.dims().begin(), a.dims().end() - 2),
                             Dims(b.dims().begin(), b.dims().end() - 2));
  dims.insert(dims.end(), {a.dim(-2), b.dim(-1)});
  return apply_primitive(std::make_shared<Matmul>(/*has_bias=*/false, /*relu=*/false), {a, b},
                         dims);
}

}  // namespace edl::ops
