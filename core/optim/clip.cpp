// Clips a gradient, given as several arrays, by its global L2 norm.
#include "core/optim/clip.h"

#include <array>
#include <cmath>
#include <cstddef>
#include <numeric>

namespace edl {
namespace {

/// Element i goes to lane i % 16, which fixes the order of the additions and still vectorises.
double sum_of_squares(std::span<const float> values) {
  std::array<double, 16> lanes{};
  const auto add = [&](size_t first, size_t count) {
#pragma omp simd
    for (size_t lane = 0; lane < count; ++lane) {
      const double value = values[first + lane];
      lanes[lane] += value * value;
    }
  };
  const size_t rest = values.size() % lanes.size();
  const size_t whole = values.size() - rest;
  for (size_t first = 0; first < whole; first += lanes.size()) add(first, lanes.size());
  add(whole, rest);
  return std::accumulate(lanes.begin(), lanes.end(), 0.0);
}

void scale_values(float* values, size_t size, float factor) {
#pragma omp simd
  for (size_t i = 0; i < size; ++i) values[i] *= factor;
}

}  // namespace

double clip_gradient(std::span<const std::span<float>> parts, double max_norm) {
  double squares = 0;
  for (const std::span<float> part : parts) squares += sum_of_squares(part);
  const double norm = std::sqrt(squares);

  const auto factor = static_cast<float>(max_norm / (norm + 1e-6));
  if (std::isfinite(norm) && factor < 1) {
    for (const std::span<float> part : parts) scale_values(part.data(), part.size(), factor);
  }
  return norm;
}

}  // namespace edl
