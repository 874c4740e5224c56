// Convolutions in bfloat16. Two neighbours along the summed axis are packed into the 32 bits of a
// float, called a pair, so that the float kernels can move pairs as they move floats.
// `convolve_patches` is the float convolution as a matrix product, and `Convolution::terms` tells
// it that its operands hold pairs. `scratch.give_back()` returns the block that was taken last.
#include "core/tensor/bfloat16.h"

#include <algorithm>

#include "core/base/shape.h"
#include "core/tensor/convolution_methods.h"
#include "core/tensor/plane_kernels.h"
#include "core/tensor/strided.h"

namespace edl {
namespace {

uint32_t pair_of(uint16_t first, uint16_t second) { return first | (uint32_t{second} << 16U); }

/// Packs a 2-D slice into pairs. `plane.views` are the output pairs, the inputs for their first
/// halves, and the inputs for their second halves.
void pair_plane(const Plane& plane) {
  if (!std::all_of(plane.views.begin(), plane.views.begin() + 3,
                   [](const PlaneView& view) { return view.column_stride == 1; })) {
    map_elements<pair_of, uint32_t, uint16_t, uint16_t>(plane);
    return;
  }
  for (int64_t row = 0, columns = plane.columns; row < plane.rows; ++row) {
    auto* pairs = plane.views[0].row<uint32_t>(row);
    const auto* firsts = plane.views[1].row<uint16_t>(row);
    const auto* seconds = plane.views[2].row<uint16_t>(row);
#pragma omp simd
    for (int64_t i = 0; i < columns; ++i) pairs[i] = pair_of(firsts[i], seconds[i]);
  }
}

/// A view of `x` at `count` indices of `axis`: start, start + step, ...
Tensor slice_along(int axis, Tensor x, int64_t start, int64_t count, int64_t step) {
  x.data += start * x.strides[axis] * element_bytes(x.type);
  x.shape[axis] = count;
  x.strides[axis] *= step;
  return x;
}

bool holds_pairs_along(int axis, const Tensor& x) {
  for (int other = 0; other < x.rank; ++other) {
    if (other != axis && x.shape[other] > 1 && x.strides[other] % 2 != 0) return false;
  }
  return x.strides[axis] == 1 && x.shape[axis] % 2 == 0 &&
         reinterpret_cast<uintptr_t>(x.data) % sizeof(float) == 0;
}

/// Gives `x` row-major strides, except that a transposed matrix stays transposed.
void pack_strides(Tensor& x) {
  const int last = x.rank - 1;
  const bool is_transposed = last > 0 && x.strides[last] > 1 && x.strides[last - 1] == 1;
  int64_t stride = 1;
  for (int axis = last; axis >= 0; --axis) {
    const int next = is_transposed && axis >= last - 1 ? (2 * last) - 1 - axis : axis;
    x.strides[next] = stride;
    stride *= x.shape[next];
  }
}

/// The gradient of a convolution's output as bfloat16 [records, width], in a block of `scratch`.
Tensor rounded_gradient(Floats dy, int64_t records, Scratch& scratch) {
  const int64_t width = std::ssize(dy) / records;
  const Tensor exact{reinterpret_cast<std::byte*>(dy.data()),
                     ElementType::float32,
                     2,
                     {records, width},
                     {width, 1}};
  Tensor rounded = exact;
  rounded.type = ElementType::bfloat16;
  rounded.data = reinterpret_cast<std::byte*>(scratch.take(std::ssize(dy) / 2).data());
  copy_tensor(exact, rounded);
  return rounded;
}

/// The pairs of a row-major tensor whose last axis has an even length.
Floats pairs_in(const Tensor& x) {
  return {reinterpret_cast<float*>(x.data), static_cast<size_t>(x.count() / 2)};
}

}  // namespace

void round_to_bfloat16(ConstFloats from, uint16_t* to) {
  const float* floats = from.data();
  const int64_t count = std::ssize(from);
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) to[i] = bfloat16_bits(floats[i]);
}

Tensor paired_along(int axis, const Tensor& x, Scratch& scratch) {
  const int64_t full_pairs = x.shape[axis] / 2;
  Tensor pairs = x;
  pairs.type = ElementType::float32;
  pairs.shape[axis] -= full_pairs;
  if (holds_pairs_along(axis, x)) {
    for (int other = 0; other < x.rank; ++other) pairs.strides[other] /= other == axis ? 1 : 2;
    return pairs;
  }
  pack_strides(pairs);
  pairs.data = reinterpret_cast<std::byte*>(scratch.take(pairs.count()).data());
  const auto pair_up = [&](int64_t first_pair, int64_t count, const Tensor& seconds) {
    const Tensor results = slice_along(axis, pairs, first_pair, count, 1);
    const Tensor firsts = slice_along(axis, x, 2 * first_pair, count, 2);
    for_each_plane({&results, &firsts, &seconds}, /*cost=*/1, pair_plane);
  };
  if (full_pairs > 0) pair_up(0, full_pairs, slice_along(axis, x, 1, full_pairs, 2));
  if (pairs.shape[axis] > full_pairs) {
    uint16_t zero = 0;  // Pads an odd length, as a tensor whose strides are all 0.
    pair_up(full_pairs, 1, {reinterpret_cast<std::byte*>(&zero), x.type, x.rank, x.shape});
  }
  return pairs;
}

// Convolutions that suit Winograd's method stay in float32: the method saves more time than
// bfloat16 does, and would magnify bfloat16's rounding errors.
bool suits_bfloat16(const Convolution& convolution) {
  const auto suits = [](int64_t count) { return count >= 16 && count % 2 == 0; };
  return convolution.groups == 1 && suits(convolution.window.channels) &&
         suits(convolution.filters) && !suits_winograd(convolution);
}

void convolve_bfloat16(Convolution convolution, const Tensor& x, const Tensor& weights, Floats y,
                       Scratch& scratch) {
  if (y.empty()) return;
  convolution.terms = OperandFormat::bfloat16_pairs;
  convolution.window.channels /= 2;
  convolution.weights = paired_along(/*axis=*/2, weights, scratch).floats();
  convolve_patches(convolution, pairs_in(x), y, scratch);
  scratch.give_back();
}

// The weights' gradient is a sum over records, and the input's gradient is a sum over filters. Each
// forms its pairs along its summed axis, and so is computed as the gradient of a convolution with
// half as many records or filters.
void convolve_bfloat16_backward(Convolution convolution, const Tensor& x, const Tensor& weights,
                                ConstFloats y, const ConvolutionGradients& gradients,
                                Scratch& scratch) {
  if (gradients.output.empty()) {
    convolve_backward(convolution, {}, {}, gradients, scratch);
    return;
  }
  // The epilogue is the bias and the ReLU that follow the convolution.
  epilogue_backward(convolution.epilogue.relu ? y : ConstFloats(), gradients.output, gradients.bias,
                    scratch);
  convolution.terms = OperandFormat::bfloat16_pairs;
  const Tensor dy = rounded_gradient(gradients.output, x.shape[0], scratch);
  if (!gradients.weights.empty()) {
    const Floats x_pairs = paired_along(/*axis=*/0, x, scratch).floats();
    const Floats dy_pairs = paired_along(/*axis=*/0, dy, scratch).floats();
    convolve_patches_backward(convolution, x_pairs, {},
                              {.output = dy_pairs, .weights = gradients.weights}, scratch);
    scratch.give_back();
    scratch.give_back();
  }
  convolution.filters /= 2;
  convolution.weights = pairs_in(weights);
  convolve_patches_backward(convolution, {}, {}, {.output = pairs_in(dy), .input = gradients.input},
                            scratch);
  scratch.give_back();
}

}  // namespace edl
