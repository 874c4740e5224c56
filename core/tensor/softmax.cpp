// Softmax and log-softmax of each row of a matrix, and their gradients. `in_lanes` calls its body
// with `Value` as a SIMD vector, and then as `float` for the elements that are left over.
// `floats_each` estimates the work per row, which decides whether threads are used.
#include "core/tensor/elementwise.h"
#include "core/tensor/float_maths.h"
#include "core/tensor/reductions.h"

namespace edl {
namespace {

[[gnu::noinline]] void exponentiate(const float* x, int64_t count, float* y) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) y[i] = float_maths::exp(x[i]);
}

/// y = x - offset
void shift_row(const float* x, int64_t width, float offset, float* y) {
  in_lanes(width,
           [=]<typename Value>(int64_t i) { store_at(y + i, load_as<Value>(x + i) - offset); });
}

void normalize_row(float* y, int64_t width) {
  const float inverse = 1 / sum_floats(y, width);
  in_lanes(width,
           [=]<typename Value>(int64_t i) { store_at(y + i, load_as<Value>(y + i) * inverse); });
}

/// log Σ eˣ, where the greatest x is 0. That term, e⁰ = 1, is left to `log1p`: in the sum it would
/// round away the small terms that make up the loss of a confident prediction.
float log_sum_of_exponentials(const float* x, int64_t width) {
  std::array<float, terms_per_sum_block> powers;
  double others = 0;
  double zeros = 0;  // How many x are 0. `others` sums the powers of the rest.
  // Each block of terms is summed in floats, and the blocks' sums are added up in doubles.
  for (int64_t first = 0; first < width; first += terms_per_sum_block) {
    const int64_t count = std::min(width - first, terms_per_sum_block);
    exponentiate(x + first, count, powers.data());
    others += sum_of_block(
        count, [](auto value, auto power) { return value == 0 ? 0 : power; }, x + first,
        powers.data());
    zeros += sum_of_block(count, [](auto value) { return value == 0 ? 1.0F : 0.0F; }, x + first);
  }
  return float_maths::log1p(static_cast<float>(others + (zeros - 1)));
}

void softmax_row_backward(const float* y, const float* dy, int64_t width, float* dx) {
  const float mean = sum_of(width, [](auto a, auto b) { return a * b; }, y, dy);
  in_lanes(width, [=]<typename Value>(int64_t i) {
    store_at(dx + i, load_as<Value>(y + i) * (load_as<Value>(dy + i) - mean));
  });
}

void log_softmax_row_backward(const float* y, const float* dy, int64_t width, float* dx) {
  const float sum = sum_floats(dy, width);
#pragma omp simd
  for (int64_t i = 0; i < width; ++i) dx[i] = std::fma(-sum, float_maths::exp(y[i]), dy[i]);
}

}  // namespace

void softmax_rows(ConstFloats x, int64_t width, bool logarithm, Floats y) {
  if (y.empty()) return;
  // Short rows are exponentiated together, so that the SIMD vectors stay full.
  const int64_t group_rows = ceil_div(1024, width);
  parallel_for(std::ssize(y) / width, /*floats_each=*/4 * width, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += group_rows) {
      const int64_t count = std::min(group_rows, end - first) * width;
      const float* from = &x[first * width];
      float* to = &y[first * width];
      for (int64_t i = 0; i < count; i += width) {
        shift_row(from + i, width, max_of(from + i, width), to + i);
      }
      if (logarithm) {
        for (int64_t i = 0; i < count; i += width) {
          shift_row(to + i, width, log_sum_of_exponentials(to + i, width), to + i);
        }
      } else {
        exponentiate(to, count, to);
        for (int64_t i = 0; i < count; i += width) normalize_row(to + i, width);
      }
    }
  });
}

void softmax_backward(ConstFloats y, ConstFloats dy, int64_t width, bool logarithm, Floats dx) {
  if (dx.empty()) return;
  const auto backward = logarithm ? log_softmax_row_backward : softmax_row_backward;
  const int64_t floats_each = (logarithm ? 4 : 2) * width;
  parallel_each(std::ssize(dx) / width, floats_each, [&](int64_t row) {
    backward(&y[row * width], &dy[row * width], width, &dx[row * width]);
  });
}

}  // namespace edl
