// The matrix product kernels for AVX-512. This is the only file compiled for that instruction set.
#include <immintrin.h>

#include "core/tensor/product_table.h"

namespace edl::products {
namespace {

/// Operations on 16 floats. Some use a full mask, as GCC 12 warns about their unmasked forms.
struct Avx512 {
  using Vector = float __attribute__((vector_size(64)));
  using Bits = uint32_t __attribute__((vector_size(64)));
  using Mask = __mmask16;

  static constexpr int64_t lanes = 16;
  /// The width, in vectors, of the strips of columns into which the right-hand matrix is cut.
  static constexpr int64_t panel_vectors = 4;

  /// A mask of the first `count` lanes.
  static Mask first(int64_t count) { return count >= lanes ? 0xffff : (1U << count) - 1; }
  static Vector all(float value) { return _mm512_set1_ps(value); }
  static Vector load(const float* from) { return _mm512_loadu_ps(from); }
  static Vector load(const float* from, Mask mask) { return _mm512_maskz_loadu_ps(mask, from); }
  static void store(float* to, Vector value) { _mm512_storeu_ps(to, value); }
  static void store(float* to, Vector value, Mask mask) { _mm512_mask_storeu_ps(to, mask, value); }
  static Vector fma(Vector a, Vector b, Vector sum) { return _mm512_fmadd_ps(a, b, sum); }
  /// Adds to `sum` the dot product of each lane's pairs of bfloat16. The CPU must have AVX512_BF16.
  /// Inline assembly avoids that extension's compiler flag, which would apply to the whole file.
  static Vector add_pair(Vector a, Vector b, Vector sum) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
  static Vector at_least(Vector x, Vector floor) { return _mm512_maskz_max_ps(0xffff, floor, x); }
  /// A bit for each lane that is not zero. A NaN is not zero.
  static uint64_t nonzeros(Vector x) { return _mm512_cmp_ps_mask(x, all(0), _CMP_NEQ_UQ); }

  /// Lane i of vector j is `source(i)[j]`.
  template <typename Source>
  static std::array<Vector, 4> transposed(const Source& source) {
    std::array<Vector, 4> v;
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      v[i] = _mm512_maskz_broadcast_f32x4(0xffff, _mm_loadu_ps(source(i)));
      v[i] = _mm512_maskz_insertf32x4(0xffff, v[i], _mm_loadu_ps(source(i + 4)), 1);
      v[i] = _mm512_maskz_insertf32x4(0xffff, v[i], _mm_loadu_ps(source(i + 8)), 2);
      v[i] = _mm512_maskz_insertf32x4(0xffff, v[i], _mm_loadu_ps(source(i + 12)), 3);
    }
    const Vector a = _mm512_maskz_shuffle_ps(0xffff, v[0], v[1], 0x44);
    const Vector b = _mm512_maskz_shuffle_ps(0xffff, v[2], v[3], 0x44);
    const Vector c = _mm512_maskz_shuffle_ps(0xffff, v[0], v[1], 0xee);
    const Vector d = _mm512_maskz_shuffle_ps(0xffff, v[2], v[3], 0xee);
    return {
        _mm512_maskz_shuffle_ps(0xffff, a, b, 0x88), _mm512_maskz_shuffle_ps(0xffff, a, b, 0xdd),
        _mm512_maskz_shuffle_ps(0xffff, c, d, 0x88), _mm512_maskz_shuffle_ps(0xffff, c, d, 0xdd)};
  }
};

}  // namespace

constinit const Kernels avx512_kernels = kernels_for<Avx512>();

}  // namespace edl::products
