// The AVX2 vector operations from which the matrix product kernels are instantiated.
#include <immintrin.h>

#include "core/tensor/product_table.h"

namespace edl::products {
namespace {

struct Avx2 {
  using Vector = float __attribute__((vector_size(32)));
  using Bits = uint32_t __attribute__((vector_size(32)));
  /// A mask is the count of leading lanes that it selects, so that `store` can tell a full vector
  /// and avoid a masked store, which is slow on AMD.
  using Mask = int;

  static constexpr int64_t lanes = 8;
  /// The width, in vectors, of the strips of columns into which the right-hand matrix is cut.
  static constexpr int64_t panel_vectors = 2;

  /// The mask of the first `count` lanes.
  static Mask first(int64_t count) { return static_cast<int>(count < lanes ? count : lanes); }
  static __m256i lanes_of(Mask mask) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(mask), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  }
  static Vector all(float value) { return _mm256_set1_ps(value); }
  static Vector load(const float* from) { return _mm256_loadu_ps(from); }
  /// Lanes outside the mask are 0, and their memory is not touched.
  static Vector load(const float* from, Mask mask) {
    return _mm256_maskload_ps(from, lanes_of(mask));
  }
  static void store(float* to, Vector value) { _mm256_storeu_ps(to, value); }
  static void store(float* to, Vector value, Mask mask) {
    if (mask == lanes) {
      store(to, value);
    } else {
      _mm256_maskstore_ps(to, lanes_of(mask), value);
    }
  }
  static Vector fma(Vector a, Vector b, Vector sum) { return _mm256_fmadd_ps(a, b, sum); }
  /// The larger of the two in each lane. Keeps a NaN in `x`.
  static Vector at_least(Vector x, Vector floor) { return _mm256_max_ps(floor, x); }
  /// A bit for each lane that is not zero. A NaN is not zero.
  static uint64_t nonzeros(Vector x) {
    return _mm256_movemask_ps(_mm256_cmp_ps(x, all(0), _CMP_NEQ_UQ));
  }

  /// Lane i of vector j is `source(i)[j]`.
  template <typename Source>
  static std::array<Vector, 4> transposed(const Source& source) {
    std::array<Vector, 4> v;
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) v[i] = _mm256_loadu2_m128(source(i + 4), source(i));
    const Vector a = _mm256_shuffle_ps(v[0], v[1], 0x44);
    const Vector b = _mm256_shuffle_ps(v[2], v[3], 0x44);
    const Vector c = _mm256_shuffle_ps(v[0], v[1], 0xee);
    const Vector d = _mm256_shuffle_ps(v[2], v[3], 0xee);
    return {_mm256_shuffle_ps(a, b, 0x88), _mm256_shuffle_ps(a, b, 0xdd),
            _mm256_shuffle_ps(c, d, 0x88), _mm256_shuffle_ps(c, d, 0xdd)};
  }
};

}  // namespace

constinit const Kernels avx2_kernels = kernels_for<Avx2>();

}  // namespace edl::products
