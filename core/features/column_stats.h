// Statistics of each column, from one scan of the data. The statistics that decide how a column is
// used (as numbers, categories, ids, ...) do not depend on how the records were divided among
// files, chunks or threads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "core/base/error.h"
#include "core/formats/reader.h"

namespace edl {

template <typename T>
struct Extent {
  T least = std::numeric_limits<T>::max();
  T most = std::numeric_limits<T>::lowest();

  void add(T value) { add({value, value}); }
  void add(const Extent& other) {
    least = std::min(least, other.least);
    most = std::max(most, other.most);
  }
};

/// Estimates how often a column's values repeat. It counts only the values with the smallest
/// hashes: a fair sample of the distinct values, whatever the order in which they are added.
class RepeatSample {
 public:
  void add(uint64_t hash, int64_t count = 1);
  void add(const RepeatSample& other);
  /// The sample's distinct values divided by their total count, or 1 if the sample is empty.
  [[nodiscard]] double distinct_share() const;

 private:
  std::map<uint64_t, int64_t> counts_;
};

/// The statistics keep the text of at most this many values from the start of each column.
inline constexpr int64_t max_first_values = 1000;

struct ColumnStats {
  std::string name;                   // Normalised for matching: lower case, and `_` for spaces.
  std::string title;                  // The name as the file spells it.
  bool is_unused_by_default = false;  // The column is a feature only if the job names it.

  int64_t cells = 0;         // Records that had the column, with a value or without.
  Extent<int64_t> lengths;   // The lengths of list cells. Any other value counts as 1.
  int64_t first_length = 0;  // The length of the first cell that has a value.
  int64_t multi_value_cells = 0;
  int64_t lists_without_separator = 0;  // Cells that come as several items, like JSON arrays.
  int64_t blanks = 0;                   // Cells that are empty or absent.
  int64_t na_cells = 0;                 // Cells that are `NA`.

  /// The first values that are not missing, each truncated and ended by NUL.
  std::string first_value_bytes;
  int64_t first_value_count = 0;  // The number of values in `first_value_bytes`.
  RepeatSample repeats;           // Filled only if nearly all the first values differ, as ids do.

  int64_t numbers = 0;
  bool has_fractions = false;  // Some number is not whole.
  int64_t money_or_percent_values = 0;
  Extent<double> range;
  double sum = 0;  // The sum of the numbers. Its rounding depends on how records were chunked.

  int64_t non_numbers = 0;       // Values that are neither numbers nor missing.
  int64_t booleans = 0;          // The `non_numbers` that spell a boolean.
  std::string first_non_number;  // The first of the `non_numbers`, truncated.
  Place first_non_number_place;  // Where it is in the data files.
  /// The size of the first value that is binary data, not text.
  int64_t first_binary_value_bytes = 0;

  // These fields are filled only for a column of dates or times. Each string holds the first
  // value of the kind that its name says.
  int64_t non_times = 0;  // Values that cannot be read as a date or time.
  std::string first_non_time;
  std::string day_first_date;
  std::string month_first_date;
  std::string ambiguous_date;  // A date that can be read with either the day or the month first.

  bool has_sparse_pairs = false;  // Some cell held `index:value` pairs.
  Extent<uint64_t> indices;       // The range of the pairs' indices, or of ids used as indices.

  int64_t images = 0;
  ImageSize first_image;
  bool image_sizes_vary = false;
  bool has_colour = false;
  int32_t max_16_bit_pixel = 0;  // The greatest value in images of 16 bits.

  /// Each category as first written (`1` and `1.0` are one category), by its hash. Emptied once the
  /// categories exceed `max_distinct` in number, or a limit on their total bytes.
  absl::flat_hash_map<uint64_t, std::string, std::identity> distinct;
  int64_t distinct_bytes = 0;
  int64_t max_distinct = 0;
  bool too_many_distinct = false;
  bool too_many_bytes = false;  // The byte limit was exceeded, rather than `max_distinct`.

  void add_length(int64_t length) {
    if (first_length == 0) first_length = length;
    lengths.add(length);
    multi_value_cells += length > 1 ? 1 : 0;
  }
  void add_first_value(std::string_view text);
  [[nodiscard]] std::vector<std::string_view> first_values() const;
  void add_image(ImageSize size);
  /// Whether `count` distinct values of `bytes` in all exceed the limits on `distinct`.
  [[nodiscard]] bool is_too_many(size_t count, int64_t bytes) const;
  /// The limit that the distinct values broke, as in "1,000 values".
  [[nodiscard]] std::string exceeded_limit_text() const;
  /// Adds the statistics of the records that come next.
  void merge(ColumnStats&& later);
};

/// One column's statistics over one chunk of records.
struct StatsUpdate {
  std::optional<size_t> position;  // Index in `DataStats::columns`, or unset to look up by name.
  ColumnStats column;
};

struct DataStats {
  int64_t records = 0;               // Includes the records that could not be read.
  std::vector<ColumnStats> columns;  // Those given to `add`, in order, then those new to `merge`.
  /// Each name's first index in `columns`.
  std::map<std::string, size_t, std::less<>> index_by_name;

  [[nodiscard]] const ColumnStats* find(std::string_view name) const;
  void add(const std::string& name);  // Appends an empty column.
  void merge(std::vector<StatsUpdate> updates);
};

}  // namespace edl
