// What a pass saw in each column. Nothing that decides a role depends on how the records were cut
// into files, chunks or threads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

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

struct ColumnStats {
  std::string name;
  std::string title;
  bool auxiliary = false;

  int64_t cells = 0;        // Records that had the column, with a value or without.
  Extent<int64_t> lengths;  // Of the cells with a value: a list's length, or else 1.
  int64_t first_length = 0;

  int64_t numbers = 0;
  bool has_fractions = false;
  Extent<float> range;
  double sum = 0;  // Of the numbers. Its rounding depends on the chunks.

  int64_t words = 0;  // Values that are neither numbers nor missing.
  std::string first_word;
  Place first_word_place;
  int64_t blob_bytes = 0;  // The size of the first value that is no text.

  bool has_pairs = false;
  Extent<uint64_t> indices;

  int64_t images = 0;
  ImageSize first_image;
  bool image_sizes_vary = false;
  bool has_colour = false;
  int32_t brightest_16_bit = 0;  // The greatest value in images of 16 bits.

  /// Each category's first spelling, by its id. Empty once there are too many.
  std::unordered_map<uint64_t, std::string> distinct;
  int64_t distinct_bytes = 0;
  int64_t max_distinct = 0;
  bool too_many_distinct = false;
  bool too_many_bytes = false;  // Whether the limit that was passed is the one on bytes.

  void add_length(int64_t length) {
    if (first_length == 0) first_length = length;
    lengths.add(length);
  }
  void add_image(ImageSize size);
  /// Whether so many values of so many bytes are more than are kept.
  [[nodiscard]] bool is_too_many(size_t count, int64_t bytes) const;
  /// The limit that the distinct values broke, as in "1,000 values".
  [[nodiscard]] std::string broken_limit() const;
  /// Adds the statistics of the records that come next.
  void merge(ColumnStats&& later);
};

/// What a chunk of records showed of one column.
struct CensusUpdate {
  std::optional<size_t> position;  // In the layout. Without it, the column is found by name.
  ColumnStats column;
};

struct DataStats {
  int64_t records = 0;               // Bad ones included.
  std::vector<ColumnStats> columns;  // The layout's in its order, and then the others.
  std::map<std::string, size_t, std::less<>> positions;  // Of the first column of each name.

  [[nodiscard]] const ColumnStats* find(std::string_view name) const;
  /// Adds a column after the others.
  void add(const std::string& name);
  void merge(std::vector<CensusUpdate> updates);
};

}  // namespace edl
