#pragma once

#include <array>
#include <string>
#include <vector>

namespace edl {

/// What a chart asks of one of its axes.
struct ChartScale {
  std::string title;
  std::vector<double> covers;       // Values that are on the axis, whatever the data.
  bool whole = false;               // Ticks are whole numbers.
  bool may_be_logarithmic = false;  // It is if the values are positive and span a factor of 10.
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
  // On a logarithmic axis these three are powers of ten.
  double low_ = 0;
  double high_ = 1;
  double step_ = 1;
};

}  // namespace edl
