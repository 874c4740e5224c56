#pragma once

#include <array>
#include <string>
#include <vector>

namespace edl {

/// What a chart asks of one of its axes.
struct ChartScale {
  std::string title;
  std::vector<double> must_include;  // Values that the axis must include, whatever the data.
  bool has_integer_ticks = false;    // Ticks are whole numbers.
  bool may_be_logarithmic = false;   // Use a log scale if all values are > 0 and span a decade.
};

/// Maps values to pixels.
class ChartAxis {
 public:
  /// `range` is the data's lowest and highest value, and `pixels` are the axis's two ends.
  ChartAxis(const ChartScale& scale, std::array<double, 2> range, std::array<double, 2> pixels);

  [[nodiscard]] double pixel(double value) const;
  [[nodiscard]] std::vector<double> ticks() const;
  [[nodiscard]] std::string tick_text(double value) const;
  [[nodiscard]] bool is_logarithmic() const { return logarithmic_; }

 private:
  std::array<double, 2> pixels_;
  bool logarithmic_ = false;
  // The axis's ends and the distance between ticks. On a logarithmic axis, all are in log10 units.
  double low_ = 0;
  double high_ = 1;
  double step_ = 1;
};

}  // namespace edl
