// Elementary functions that give the same bits on every CPU. The C library's do not, since it picks
// their code by the CPU and changes that code between versions. The functions here are accurate to
// about one unit in the last place, and treat zeros, infinities and NaN as <cmath> does.
#pragma once

namespace edl::maths {

[[nodiscard]] double exp(double x);
[[nodiscard]] double log(double x);
[[nodiscard]] double log1p(double x);
[[nodiscard]] double log10(double x);
[[nodiscard]] double pow(double x, double y);

/// Sine and cosine keep their accuracy up to 1e9 radians. Beyond that, the angle is off by less
/// than the gap to the next double.
[[nodiscard]] double sin(double x);
[[nodiscard]] double cos(double x);

/// The chance that a standard normal number lies below `x`, with an absolute error under 1e-14.
[[nodiscard]] double normal_cdf(double x);

}  // namespace edl::maths
