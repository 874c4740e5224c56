// Multi-threaded loops over whole tensors. A loop is as long as its output, so an empty output
// costs nothing. The output may be one of the operands.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "core/base/shape.h"
#include "core/base/width.h"
#include "core/tensor/parallel.h"
#include "core/tensor/scratch.h"

namespace edl {

/// max(x, floor), except that a NaN in `x` is kept, so that it reaches the loss and is reported.
inline float at_least(float x, float floor) { return x < floor ? floor : x; }
inline float rectified(float x) { return at_least(x, 0); }
/// The floor that makes `at_least` a ReLU, or the identity if `relu` is false.
inline float relu_floor(bool relu) { return relu ? 0 : -std::numeric_limits<float>::infinity(); }
inline float relu_gradient(float output, float gradient) { return output > 0 ? gradient : 0; }

/// to += factor * from, for one short vector.
inline void add_scaled(const float* from, float factor, int64_t count, float* to) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) to[i] = std::fma(factor, from[i], to[i]);
}

/// Sets `result[i] = formula(operands[i]...)`, vectorised.
template <typename Formula, typename... Operands>
void map_floats(Floats result, const Formula& formula, const Operands&... operands) {
  const auto run = [formula](int64_t begin, int64_t end, float* to, const auto*... from) {
    const Formula local = formula;  // Lets the compiler keep captured numbers in registers.
#pragma omp simd
    for (int64_t i = begin; i < end; ++i) to[i] = local(from[i]...);
  };
  // `floats_each` estimates the work per item, which decides whether threads are worth waking.
  parallel_for(std::ssize(result), /*floats_each=*/1, [&](int64_t begin, int64_t end) {
    run(begin, end, result.data(), operands.data()...);
  });
}

void fill_zeros(Floats values);
void copy_floats(ConstFloats from, Floats to);
void add_floats(ConstFloats from, Floats to);

/// The type-erased core of `sum_over_rows`.
using AddRows = void (*)(const void* body, int64_t begin, int64_t end, float* partial);
void sum_in_blocks(int64_t rows, Floats sums, Scratch& scratch, AddRows function, const void* body);

/// A parallel sum over rows. It adds in blocks, which limit rounding error and depend only on the
/// number of rows, so the result is the same for any number of threads.
/// `add_rows(begin, end, partial)` adds a block of rows into `partial`, which is zeroed and as long
/// as `sums`. Each `partial` is then added to `sums`.
template <typename Body>
void sum_over_rows(int64_t rows, Floats sums, Scratch& scratch, const Body& add_rows) {
  const AddRows function = [](const void* erased, int64_t begin, int64_t end, float* partial) {
    (*static_cast<const Body*>(erased))(begin, end, partial);
  };
  sum_in_blocks(rows, sums, scratch, function, &add_rows);
}

}  // namespace edl
