#include "core/metrics/breakdown.h"

#include <algorithm>
#include <charconv>
#include <limits>

namespace edl {

// Rounds to `digits` significant digits by printing the value and parsing it back, so that the
// result later prints with no more digits than that.
double round_to_digits(double value, int digits) {
  std::array<char, 32> text;
  const int decimals = std::clamp(digits, 1, std::numeric_limits<double>::max_digits10) - 1;
  const char* end = std::to_chars(text.data(), text.data() + text.size(), value,
                                  std::chars_format::scientific, decimals)
                        .ptr;
  std::from_chars(text.data(), end, value);
  return value;
}

}  // namespace edl
