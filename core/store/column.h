#pragma once

#include <cstdint>
#include <string>

namespace edl {

/// How a column of the data files is parsed, and stored in the cache of imported records. Stored
/// values depend on no fitted statistic.
struct Column {
  enum class Kind : uint8_t {
    stats_only,  // Only statistics are gathered. The values are not stored.
    text,        // The text as written.
    number,      // `width` floats or doubles, NaN where missing.
    category,    // The hash of its normalised text, in which `+1` and `1.0` are `1`.
    id,          // The hash of its text, with no vocabulary.
    indices,     // Integers as written, each with a weight.
    image,
  };

  /// Which comes first in a date such as 03/04/2021.
  enum class DateOrder : uint8_t { unknown, day_first, month_first };

  std::string name;  // In lower case, with `_` for each run of spaces and underscores.
  Kind kind = Kind::stats_only;
  int64_t width = 1;        // For `indices`, the most that a record may hold, or 0 for any number.
  bool is_list = false;     // For `category` and `id`: a record holds any number of values.
  std::string separator;    // Splits text into a list.
  int64_t index_limit = 0;  // For `indices`: each must be below this limit. 0 for no limit.
  /// A value that does not parse makes its record unusable. If false, it counts as missing.
  bool refuses_unfit_values = true;

  // Each member below turns on a parsing rule. A checkpoint stores its columns, and a rule that it
  // does not mention stays off.

  /// `$1,200` is a number, `['a', 'b']` is a list, and an id is normalised like a category.
  bool reads_money_and_lists = false;
  bool stores_doubles = false;
  bool reads_boolean_words = false;  // Every spelling of true is 1, and of false 0.
  bool na_is_category = false;       // `NA` is a category rather than a missing value.
  bool splits_into_words = false;
  bool is_timestamp = false;  // The number is a timestamp, in seconds since 1970 in UTC.
  std::string date_format;    // The job's pattern for parsing a timestamp.
  DateOrder date_order = DateOrder::unknown;
  /// An image is turned upright by its EXIF tag, and a 16-bit image keeps its 16 bits.
  bool is_upright_at_full_depth = false;
  /// The list is a sequence input of an ONNX model. It may be shorter than `width`, and is then
  /// padded with zeros.
  bool is_padded_sequence = false;
  bool is_id_sequence = false;  // A list whose missing items keep their places, as id 0.

  bool operator==(const Column&) const = default;
};

}  // namespace edl
