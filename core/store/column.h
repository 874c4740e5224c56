#pragma once

#include <cstdint>
#include <string>

namespace edl {

/// How a column of the files is read and kept. Nothing that is fitted enters the stored form.
struct Column {
  enum class Kind : uint8_t {
    watched,   // Counted, and not kept.
    text,      // As written.
    number,    // `width` floats or doubles, NaN where missing.
    category,  // The hash of its plain spelling.
    id,        // The hash of its text, with no vocabulary.
    indices,   // Integers as written, each with a weight.
    image,
  };

  /// Which comes first in a date such as 03/04/2021.
  enum class DateOrder : uint8_t { unknown, day_first, month_first };

  std::string name;  // See `column_key`.
  Kind kind = Kind::watched;
  int64_t width = 1;      // For `indices`, the most that a record may hold, or 0 for any number.
  bool list = false;      // For `category` and `id`: any number of them.
  std::string separator;  // Splits text into a list.
  int64_t limit = 0;      // `indices` stay below it, unless it is 0.
  bool strict = true;     // A value that does not fit makes a bad record. Else it is missing.

  // A stored feature that lacks one of the members below reads its column without that rule.

  /// `$1,200` is a number, `['a', 'b']` is a list, and an id has a category's plain spelling.
  bool typed = false;
  bool doubles = false;   // Whether numbers are stored in 64 bits.
  bool boolean = false;   // Every spelling of true is 1, and of false 0.
  bool keeps_na = false;  // `NA` is a category, and no missing value.
  bool words = false;     // The list is the words of a text.
  bool time = false;      // The number is a moment, in seconds since 1970 in UTC.
  std::string format;     // The job's pattern for a moment.
  DateOrder date_order = DateOrder::unknown;
  bool as_displayed = false;  // An image is turned upright by its EXIF tag, and keeps 16 bits.

  bool operator==(const Column&) const = default;
};

}  // namespace edl
