// Sizes that may grow with the minibatch, whose number of records is a graph's one free dimension.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/base/shape.h"

namespace edl {

/// Thrown when a graph operation is given operands that it cannot take. The code that adds the
/// operation to the graph turns this into a UserError that names the layer.
class OperandError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// count · records^records_power. Invariant: a count of 0 has the power 0.
struct Size {
  int64_t count = 0;
  int records_power = 0;

  constexpr Size() = default;
  constexpr Size(int64_t fixed) : count(fixed) {}
  constexpr Size(int64_t factor, int exponent)
      : count(factor), records_power(factor == 0 ? 0 : exponent) {}

  [[nodiscard]] constexpr bool is_fixed() const { return records_power == 0; }
  /// Throws an OperandError if the size grows with the minibatch.
  [[nodiscard]] int64_t fixed() const;
  [[nodiscard]] int64_t at(int64_t records) const {
    int64_t size = count;
    for (int i = 0; i < records_power; ++i) size *= records;
    return size;
  }

  constexpr bool operator==(const Size&) const = default;
};

inline constexpr Size batch_size{1, 1};  // 1 · records^1, the number of records.

/// These operators throw an OperandError on overflow, and for a result that no Size can express,
/// such as records + 1.
Size operator*(Size a, Size b);
Size operator+(Size a, Size b);
Size operator-(Size a, Size b);
/// Returns nothing unless `b` divides `a` for every number of records.
std::optional<Size> exact_quotient(Size a, Size b);

/// A tensor's sizes, from the outermost axis to the innermost.
using Dims = std::vector<Size>;

Dims dims_of(const Shape& shape);
/// Returns [records, shape...].
Dims with_batch_axis(const Shape& shape);
/// The reverse of `with_batch_axis`. Throws an OperandError unless `dims` is [records, fixed
/// sizes...].
Shape record_shape(const Dims& dims);

Size element_count(const Dims& dims);
/// The dims that both broadcast to, by NumPy's rules. Throws an OperandError.
Dims broadcast_dims(const Dims& a, const Dims& b);

/// Formats like "4·records" and "[records, 28, 28]".
std::string size_text(Size size);
std::string dims_text(const Dims& dims);

}  // namespace edl
