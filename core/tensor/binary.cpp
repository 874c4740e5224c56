// Elementwise arithmetic and comparisons of two tensors. A kernel works on a `Plane`: a strided 2-D
// slice of the result and of each operand. `map_lanes` applies a formula to SIMD vectors of floats,
// and `map_elements` to one element at a time.
#include "core/base/error.h"
#include "core/tensor/float_maths.h"
#include "core/tensor/plane_kernels.h"
#include "core/tensor/strided.h"

namespace edl {
namespace {

namespace formulas {

constexpr auto plus = [](auto a, auto b) { return a + b; };
constexpr auto plus_rectified = [](auto a, auto b) { return a + b < 0 ? 0 : a + b; };
constexpr auto minus = [](auto a, auto b) { return a - b; };
constexpr auto times = [](auto a, auto b) { return a * b; };
constexpr auto over = [](auto a, auto b) { return a / b; };
constexpr auto maximum = [](auto a, auto b) { return greater_of(a, b); };
constexpr auto minimum = [](auto a, auto b) {
  const auto least = b < a ? b : a;
  return nan_lanes(b) ? b : least;  // NaN in each SIMD lane where either operand is NaN.
};
constexpr auto is_equal = [](auto a, auto b) { return a == b ? 1.0F : 0.0F; };
constexpr auto is_less = [](auto a, auto b) { return a < b ? 1.0F : 0.0F; };
constexpr auto is_at_most = [](auto a, auto b) { return a <= b ? 1.0F : 0.0F; };
constexpr auto squared = [](auto a) { return a * a; };
constexpr auto cubed = [](auto a) { return a * a * a; };

}  // namespace formulas

/// `fmod` rounds nothing, so every C library gives the same bits.
float float_remainder(float a, float b) {
  const float rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(0.0F, b);
  return (rest < 0) == (b < 0) ? rest : rest + b;
}

int64_t integer_quotient(int64_t a, int64_t b) {
  if (b == -1) return static_cast<int64_t>(-static_cast<uint64_t>(a));
  return b == 0 ? 0 : a / b;
}

int64_t integer_remainder(int64_t a, int64_t b) {
  const int64_t rest = b == 0 || b == -1 ? 0 : a % b;
  return rest == 0 || (rest < 0) == (b < 0) ? rest : rest + b;
}

/// Raises to any power. It copies the operands into small buffers, so that one vectorised loop
/// serves all strides.
void any_power_plane(const Plane& plane) {
  const PlaneView& result = plane.views[0];
  const PlaneView& base = plane.views[1];
  const PlaneView& exponent = plane.views[2];
  constexpr int64_t piece = 64;
  std::array<float, piece> x{};
  std::array<float, piece> y{};
  for (int64_t row = 0; row < plane.rows; ++row) {
    for (int64_t first = 0; first < plane.columns; first += piece) {
      const int64_t count = std::min(piece, plane.columns - first);
      for (int64_t i = 0; i < count; ++i) {
        x[i] = base.row<float>(row)[(first + i) * base.column_stride];
        y[i] = exponent.row<float>(row)[(first + i) * exponent.column_stride];
      }
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) x[i] = float_maths::pow(x[i], y[i]);
      for (int64_t i = 0; i < count; ++i) {
        result.row<float>(row)[(first + i) * result.column_stride] = x[i];
      }
    }
  }
}

void power_plane(const Plane& plane) {
  const PlaneView& exponent = plane.views[2];
  const bool is_constant = exponent.row_stride == 0 && exponent.column_stride == 0;
  if (is_constant && *exponent.row<float>(0) == 2) {
    map_lanes<formulas::squared, float>(plane);
  } else if (is_constant && *exponent.row<float>(0) == 3) {
    map_lanes<formulas::cubed, float>(plane);
  } else {
    any_power_plane(plane);
  }
}

struct BinaryKernels {
  PlaneKernel of_floats = nullptr;
  PlaneKernel of_integers = nullptr;
  int64_t cost = 1;  // One element takes as long as moving this many floats.
};

/// The float and integer kernels of `formula`. With an unsigned `Integer`, overflow wraps around
/// and gives the bits of the two's complement result.
/// `map_lanes` takes the operands' types. `map_elements` takes the result's type before those.
template <auto formula, typename Integer = int64_t, typename Result = Integer>
constexpr BinaryKernels for_both_types{map_lanes<formula, float, float>,
                                       map_elements<formula, Result, Integer, Integer>};

BinaryKernels binary_kernels(Binary operation) {
  switch (operation) {
    case Binary::add:
      return for_both_types<formulas::plus, uint64_t>;
    case Binary::add_relu:
      return {map_lanes<formulas::plus_rectified, float, float>};
    case Binary::subtract:
      return for_both_types<formulas::minus, uint64_t>;
    case Binary::multiply:
      return for_both_types<formulas::times, uint64_t>;
    case Binary::divide:
      return {map_lanes<formulas::over, float, float>,
              map_elements<integer_quotient, int64_t, int64_t, int64_t>, 2};
    case Binary::remainder:
      return {map_elements<float_remainder, float, float, float>,
              map_elements<integer_remainder, int64_t, int64_t, int64_t>, 16};
    case Binary::power:
      return {power_plane, nullptr, 4};
    case Binary::maximum:
      return for_both_types<formulas::maximum>;
    case Binary::minimum:
      return for_both_types<formulas::minimum>;
    case Binary::equal:
      return for_both_types<formulas::is_equal, int64_t, float>;
    case Binary::less:
      return for_both_types<formulas::is_less, int64_t, float>;
    case Binary::less_or_equal:
      return for_both_types<formulas::is_at_most, int64_t, float>;
  }
  return {};
}

}  // namespace

void apply_binary(Binary operation, const Tensor& a, const Tensor& b, const Tensor& result) {
  const BinaryKernels kernels = binary_kernels(operation);
  const PlaneKernel kernel = a.type == ElementType::int64 ? kernels.of_integers : kernels.of_floats;
  EDL_ASSERT(kernel != nullptr);
  for_each_plane({&result, &a, &b}, kernels.cost, kernel);
}

}  // namespace edl
