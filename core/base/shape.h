#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace edl {

/// Sizes from the outermost axis to the innermost.
using Shape = std::vector<int64_t>;

inline int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

/// Formats a shape like "[28, 28, 1]".
inline std::string shape_text(const Shape& shape) {
  std::string text = "[";
  for (const int64_t size : shape) {
    if (text.size() > 1) text += ", ";
    text += std::to_string(size);
  }
  return text + "]";
}

constexpr int64_t ceil_div(int64_t number, int64_t divisor) {
  return (number + divisor - 1) / divisor;
}

constexpr int64_t round_up(int64_t number, int64_t multiple) {
  return ceil_div(number, multiple) * multiple;
}

}  // namespace edl
