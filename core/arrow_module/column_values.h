// Converts Arrow's nested and typed arrays to columns of numbers or texts. A *slice* is a batch of
// records that is converted at once.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include <arrow/type_fwd.h>

#include "core/arrow/columnar.h"

namespace edl {

/// A field of an Arrow schema that has no fields of its own.
struct Leaf {
  ColumnDescription description;
  int field = 0;                    // The index of the top-level field that contains the leaf.
  std::vector<int> path;            // The child to take in each struct on the way to the leaf.
  bool holds_byte_strings = false;  // Whether its values are strings or bytes, and not in a list.
  /// Whether its values are not in a list, and are floats, doubles, signed integers, uint8 or
  /// uint16: the types that Parquet's own number types hold without conversion.
  bool holds_native_numbers = false;
};

/// Returns the schema's leaves, in the order in which Parquet numbers its columns.
std::vector<Leaf> leaves_of(const arrow::Schema& schema);

/// How many records make a slice, if they take `record_bytes` each. `slice_bytes` is a slice's
/// default size, which a slice of many columns may exceed.
int64_t records_per_slice(int64_t columns, int64_t record_bytes, int64_t slice_bytes);

/// Throws an IoError for a dictionary index that is out of range.
[[noreturn]] void refuse_dictionary_index();

/// Throws an IoError for a column that is longer or shorter than its row group.
[[noreturn]] void refuse_column_length();

/// Converts one leaf's arrays, on any thread.
class LeafConverter {
 public:
  explicit LeafConverter(std::vector<int> path) : path_(std::move(path)) {}

  ColumnValues convert(std::shared_ptr<arrow::Array> array);

 private:
  /// Strings stay dictionary-encoded, as indices into shared texts. Other types are decoded.
  ColumnValues coded_values(const arrow::DictionaryArray& array);

  std::vector<int> path_;
  // Consecutive slices mostly share a dictionary, so the latest one and its texts are cached.
  std::mutex mutex_;  // Guards that cache.
  std::shared_ptr<arrow::ArrayData> dictionary_;
  std::shared_ptr<const TextValues> dictionary_texts_;
};

}  // namespace edl
