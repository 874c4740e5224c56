// From Arrow's nested and typed arrays to columns of plain values.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include <arrow/type_fwd.h>

#include "core/arrow/columnar.h"

namespace edl {

/// A field that has no fields of its own.
struct Leaf {
  ColumnDescription description;
  int field = 0;                    // The schema's field that it lies in.
  std::vector<int> path;            // The child to take in each struct on the way to it.
  bool holds_byte_strings = false;  // Whether its values are strings or bytes, taken as they are.
  /// Whether its values are floats, doubles, or integers that Parquet's signed types hold
  /// unchanged.
  bool holds_plain_numbers = false;
};

/// In the order in which Parquet numbers its columns.
std::vector<Leaf> leaves_of(const arrow::Schema& schema);

/// How many records make a slice, if they take `record_bytes` each. `slice_bytes` is the usual
/// size.
int64_t records_per_slice(int64_t columns, int64_t record_bytes, int64_t slice_bytes);

/// Throws an IoError for a dictionary index that is out of range.
[[noreturn]] void refuse_dictionary_index();

/// Throws an IoError for a column that is longer or shorter than its row group.
[[noreturn]] void refuse_count();

/// Converts one leaf's arrays, on any thread.
class LeafConverter {
 public:
  explicit LeafConverter(std::vector<int> path) : path_(std::move(path)) {}

  ColumnValues convert(std::shared_ptr<arrow::Array> array);

 private:
  ColumnValues coded_values(const arrow::DictionaryArray& array);

  std::vector<int> path_;
  std::mutex mutex_;  // Guards the last dictionary and its texts, which slices mostly share.
  std::shared_ptr<arrow::ArrayData> dictionary_;
  std::shared_ptr<const TextValues> dictionary_texts_;
};

}  // namespace edl
