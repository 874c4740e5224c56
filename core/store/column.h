#pragma once

#include <cstdint>
#include <string>

namespace edl {

/// How a column of the files is read and kept. Nothing that is fitted enters the stored form.
struct Column {
  enum class Kind : uint8_t {
    watched,   // Counted, and not kept.
    text,      // As written.
    number,    // `width` floats, NaN where missing.
    category,  // The hash of its plain spelling.
    id,        // The hash of its text as written.
    indices,   // Integers as written, each with a weight.
    image,
  };

  std::string name;  // See `column_key`.
  Kind kind = Kind::watched;
  int64_t width = 1;      // For `indices`, the most that a record may hold, or 0 for any number.
  bool list = false;      // For `category` and `id`: any number of them.
  std::string separator;  // Splits text into a list.
  int64_t limit = 0;      // `indices` stay below it, unless it is 0.
  bool strict = true;     // A value that does not fit makes a bad record. Else it is missing.

  bool operator==(const Column&) const = default;
};

}  // namespace edl
