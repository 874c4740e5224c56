// Sums and counts over the stored training records. Blocks of records are fixed by number and added
// in order, so every bit is the same for any threads, files and formats.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <map>
#include <numbers>
#include <unordered_map>
#include <vector>

#include "core/base/maths.h"
#include "core/features/features.h"
#include "core/features/outliers.h"
#include "core/store/order.h"
#include "core/store/prepare_context.h"
#include "core/store/store.h"

namespace edl {

inline float signed_log(float number) {
  return std::copysign(static_cast<float>(maths::log1p(std::abs(number))), number);
}

/// sign(x) log(1 + |x|). Most numbers of a record may pass here, so it uses a series that is
/// quicker than `maths::log1p` and within 1e-15 of it.
inline double signed_log(double number) {
  constexpr uint64_t exponent_bias = 1023;
  const double size = std::abs(number);
  // 1 + size = m 2^e with m near 1, and log m = 2 (s + s^3 / 3 + ...) for s = (m - 1) / (m + 1).
  const uint64_t e =
      (std::bit_cast<uint64_t>((1 + size) * std::numbers::sqrt2) >> 52U) - exponent_bias;
  const double m = (1 + size) * std::bit_cast<double>((exponent_bias - e) << 52U);
  const double s = (e == 0 ? size : m - 1) / (m + 1);
  double series = 0;
#pragma GCC unroll 10
  for (int power = 19; power > 0; power -= 2) series = (series * (s * s)) + (2.0 / power);
  return std::copysign((static_cast<int>(e) * std::numbers::ln2) + (s * series), number);
}

struct Moments {
  double count = 0;
  double mean = 0;
  double squared_deviations = 0;

  void add(const Moments& other);
  /// The standard deviation, or 1 for a constant.
  [[nodiscard]] double scale() const;
};

struct FeatureStats {
  int64_t records = 0;  // All good records, with a value in this column or without.
  /// The numbers' moments, taken after the log if there is one, and with outliers replaced.
  Moments moments;
  /// How often each category (0 is missing), hour, weekday, month, day or id occurs. Ids are
  /// sampled by value, since sampling records would make them look rarer than they are.
  std::unordered_map<uint64_t, int64_t> counts;
  /// Histograms by sign and power of two, without empty bins. A numeric feature's is under key 0.
  /// `index:value` data that is made dense has one of absolute values under each dense position.
  std::map<int64_t, std::vector<NumberBin>> bins;
};

/// The statistics of each input, and then of each label, which must not be standardised yet.
std::vector<FeatureStats> compute_feature_stats(const Features::Parts& features, const Store& store,
                                                const Selection& selection,
                                                const PrepareContext& context);

}  // namespace edl
