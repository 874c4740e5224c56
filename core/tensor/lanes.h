// `Lanes` is a SIMD vector of eight floats. A formula templated on its argument gives the same bits
// for `Lanes` as for each float alone, so a loop's vector body and its scalar tail agree.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

// GCC warns that `Lanes` is passed differently without AVX, which cannot matter within one program.
#pragma GCC diagnostic ignored "-Wpsabi"

namespace edl {

inline constexpr int64_t lane_count = 8;
using Lanes = float __attribute__((vector_size(lane_count * sizeof(float))));
using HalfLanes = float __attribute__((vector_size(sizeof(Lanes) / 2)));

/// How many floats a `Value` holds. Throughout this file, a `Value` is a float or a vector of them.
template <typename Value>
inline constexpr int64_t floats_in = lane_count * sizeof(Value) / sizeof(Lanes);

inline constexpr float float_infinity = std::numeric_limits<float>::infinity();

template <typename Value>
Value load_as(const float* from) {
  Value value;
  std::memcpy(&value, from, sizeof(value));
  return value;
}

template <typename Value>
void store_at(float* to, Value value) {
  std::memcpy(to, &value, sizeof(value));
}

/// `number` in every lane. It subtracts zero, since adding zero would turn -0 into +0.
template <typename Value>
Value in_every_lane(float number) {
  return number - Value{};
}

/// a b + c, rounded once.
[[gnu::always_inline]] inline float multiply_add(float a, float b, float c) {
  return std::fma(a, b, c);
}
[[gnu::always_inline]] inline Lanes multiply_add(Lanes a, Lanes b, Lanes c) {
  return __builtin_ia32_vfmaddps256(a, b, c);
}

/// Covers [0, count) with calls of `body<Lanes>(i)`, and then of `body<float>(i)` for the rest.
template <typename Body>
[[gnu::always_inline]] inline void in_lanes(int64_t count, const Body& body) {
  int64_t i = 0;
  for (; i + lane_count <= count; i += lane_count) body.template operator()<Lanes>(i);
  for (; i < count; ++i) body.template operator()<float>(i);
}

/// A mask of the lanes that hold NaN.
template <typename Value>
auto nan_lanes(Value x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

/// The greater of `a` and `b`: NaN if either is NaN, and `a` in a tie.
template <typename Value>
Value greater_of(Value a, Value b) {
  const Value greater = a < b ? b : a;
  return nan_lanes(b) ? b : greater;
}

/// The greatest of `count` floats, or NaN if there is one among them.
inline float max_of(const float* x, int64_t count) {
  if (count < lane_count) {
    float most = -float_infinity;
    for (int64_t i = 0; i < count; ++i) most = greater_of(most, x[i]);
    return most;
  }
  auto most = load_as<Lanes>(x + count - lane_count);
  // NaNs are tracked separately, so that the dependency chain through `most` stays short.
  auto saw_nan = nan_lanes(most);
  for (int64_t i = 0; i + lane_count < count; i += lane_count) {
    const auto next = load_as<Lanes>(x + i);
    most = most < next ? next : most;
    saw_nan |= nan_lanes(next);
  }
  most = saw_nan ? in_every_lane<Lanes>(std::numeric_limits<float>::quiet_NaN()) : most;
  most = greater_of(most, __builtin_shufflevector(most, most, 4, 5, 6, 7, 0, 1, 2, 3));
  most = greater_of(most, __builtin_shufflevector(most, most, 2, 3, 0, 1, 6, 7, 4, 5));
  return greater_of(most, __builtin_shufflevector(most, most, 1, 0, 3, 2, 5, 4, 7, 6))[0];
}

/// The most terms that `sum_of` adds up as floats.
inline constexpr int64_t terms_per_sum_block = 1024;

/// The sum of `term(operands[i]...)` for at most `terms_per_sum_block` terms. Groups of 32 terms go
/// into 32 partial sums, which are then reduced to 8. Any further groups of 8 are added to those 8
/// sums, which are then reduced to one. The last few terms are added one by one.
template <typename Term, typename... Operands>
[[gnu::always_inline]] inline float sum_of_block(int64_t count, const Term& term,
                                                 const Operands*... operands) {
  const auto group = [&](int64_t first) { return term(load_as<Lanes>(operands + first)...); };
  Lanes sums{};
  int64_t i = 0;
  if (count >= 4 * lane_count) {
    Lanes second{};
    Lanes third{};
    Lanes fourth{};
    for (; i + (4 * lane_count) <= count; i += 4 * lane_count) {
      sums += group(i);
      second += group(i + lane_count);
      third += group(i + (2 * lane_count));
      fourth += group(i + (3 * lane_count));
    }
    sums = (sums + third) + (second + fourth);
  }
  for (; i + lane_count <= count; i += lane_count) sums += group(i);
  sums += __builtin_shufflevector(sums, sums, 4, 5, 6, 7, 0, 1, 2, 3);
  sums += __builtin_shufflevector(sums, sums, 2, 3, 0, 1, 6, 7, 4, 5);
  float sum = sums[0] + sums[1];
  for (; i < count; ++i) sum += term(operands[i]...);
  return sum;
}

/// The sum of `term(operands[i]...)` over [0, count). The blocks' sums are added up as doubles.
template <typename Term, typename... Operands>
[[gnu::always_inline]] inline float sum_of(int64_t count, const Term& term,
                                           const Operands*... operands) {
  if (count <= terms_per_sum_block) return sum_of_block(count, term, operands...);
  double total = 0;
  for (int64_t i = 0; i < count; i += terms_per_sum_block) {
    total += sum_of_block(std::min(count - i, terms_per_sum_block), term, (operands + i)...);
  }
  return static_cast<float>(total);
}

[[gnu::always_inline]] inline float sum_floats(const float* x, int64_t count) {
  return sum_of(count, [](auto value) { return value; }, x);
}

}  // namespace edl
