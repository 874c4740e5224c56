#include "core/metrics/breakdown.h"

#include <charconv>
#include <string>

#include <fmt/core.h>

namespace edl {

// Going through text gives the double whose shortest spelling has just those digits.
double to_digits(double value, int digits) {
  const std::string text = fmt::format("{:.{}g}", value, digits);
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

}  // namespace edl
