// Statistics of each feature over the training records. The records are summed in blocks
// of a fixed size, and the blocks are added in order, so the result is bit-identical whatever the
// thread count, the division into files and the file format.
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

/// sign(x) log(1 + |x|). This may run on most numbers of every record, so it uses a series that is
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
  int64_t records = 0;  // All usable records, with or without a value in this column.
  /// The numbers' moments, taken after any log transform, and with outliers replaced.
  Moments moments;
  /// How often each category (0 is missing), hour, weekday, month, day or id occurs. In a large
  /// data set only some ids, chosen by hash, are counted, but over all records: sampling records
  /// would make ids look rarer than they are.
  std::unordered_map<uint64_t, int64_t> counts;
  /// Histograms by sign and power of two, without empty bins. A numeric feature has one, under key
  /// 0. Sparse `index:value` data that is made dense has a histogram of absolute values for each
  /// position in the dense vector, keyed by that position.
  std::map<int64_t, std::vector<NumberBin>> histograms;
};

/// The statistics of each input, and then of each label, over the parsed records in `store` that
/// are on the `selection` side of the train/validation split. Labels must not be standardised yet.
std::vector<FeatureStats> compute_feature_stats(const Features::Spec& features, const Store& store,
                                                const Selection& selection,
                                                const PrepareContext& context);

}  // namespace edl
