#include "cli/report/chart_axis.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include <fmt/core.h>

namespace edl {

// `range` is the data's lowest and highest value, and `pixels` are the axis's two ends. `step_` is
// the distance between ticks.
ChartAxis::ChartAxis(const ChartScale& scale, std::array<double, 2> range,
                     std::array<double, 2> pixels)
    : pixels_(pixels), low_(range[0]), high_(range[1]) {
  constexpr double most_intervals = 6;
  constexpr double least_relative_span = 1e-9;
  constexpr double margin = 0.04;
  for (const double value : scale.must_include) {
    low_ = std::min(low_, value);
    high_ = std::max(high_, value);
  }
  logarithmic_ = scale.may_be_logarithmic && low_ > 0 && high_ >= 10 * low_;
  if (logarithmic_) {
    low_ = std::log10(low_);
    high_ = std::log10(high_);
  }

  // Pad each end of the axis, unless it is a value that the axis must include.
  const auto is_fixed = [&](double end) { return std::ranges::count(scale.must_include, end) > 0; };
  if (high_ - low_ <= (least_relative_span * std::abs(high_)) + std::numeric_limits<float>::min()) {
    const double padding = high_ == 0 ? 1 : std::abs(high_) / 10;
    low_ -= low_ == 0 ? 0 : padding;
    high_ += padding;
  } else {
    const double padding = margin * (high_ - low_);
    low_ -= is_fixed(low_) ? 0 : padding;
    high_ += is_fixed(high_) ? 0 : padding;
  }

  const double least_step = (high_ - low_) / most_intervals;
  const double power = std::pow(10, std::floor(std::log10(least_step)));
  for (const double multiple : {10, 5, 2, 1}) {
    if (multiple * power >= least_step) step_ = multiple * power;
  }
  if (scale.has_integer_ticks || logarithmic_) step_ = std::max(step_, 1.0);
}

double ChartAxis::pixel(double value) const {
  const double fraction = ((logarithmic_ ? std::log10(value) : value) - low_) / (high_ - low_);
  return pixels_[0] + (fraction * (pixels_[1] - pixels_[0]));
}

std::vector<double> ChartAxis::ticks() const {
  constexpr double tolerance = 1e-6;
  constexpr double few_decades = 3;
  std::vector<double> values;
  if (logarithmic_ && high_ - low_ < few_decades) {
    for (int power = static_cast<int>(std::floor(low_)); power <= high_; ++power) {
      for (const double multiple : {1, 2, 5}) {
        const double log_tick = power + std::log10(multiple);
        if (log_tick >= low_ && log_tick <= high_) values.push_back(multiple * std::pow(10, power));
      }
    }
    return values;
  }
  const int64_t last = std::llround(std::floor((high_ / step_) + tolerance));
  for (int64_t i = std::llround(std::ceil((low_ / step_) - tolerance)); i <= last; ++i) {
    const double value = static_cast<double>(i) * step_;
    values.push_back(logarithmic_ ? std::pow(10, value) : value);
  }
  return values;
}

std::string ChartAxis::tick_text(double value) const {
  // All ticks of a linear axis get the same suffix (k or M), chosen by its largest magnitude.
  const double magnitude = logarithmic_ ? value : std::max(-low_, high_);
  if (value == 0) return "0";
  if (magnitude >= 1e12) return fmt::format("{:.6g}", value);
  if (magnitude >= 1e6) return fmt::format("{:.10g}M", value / 1e6);
  if (magnitude >= 1e4) return fmt::format("{:.10g}k", value / 1e3);
  return fmt::format("{:.10g}", value);
}

}  // namespace edl
