// The binary form of an imported record: a RecordForm byte, and then the stored columns in order,
// unaligned and in this machine's byte order. A bad (unusable) record has only the columns that
// identify it, which the job names in `data.key`. Each kind of column is stored as follows:
//
//   text          u32 size, bytes
//   number        `width` floats or doubles
//   category, id  u64, or for a list a u32 count and that many u64; `no_id` if missing
//   indices       u32 count, that many u64 (unhashed integer ids), that many float weights
//   image         a StoredImage, and its bytes
//
// A sparse record leaves out the feature columns that it lacks, which read as missing. It is a
// series of "runs" of consecutive columns that are present. A u32 size in bytes precedes each run,
// and an AbsentColumns separates each run from the next.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "core/formats/reader.h"
#include "core/store/column.h"

namespace edl {

inline constexpr uint64_t no_id = 0;

enum class RecordForm : uint8_t { dense, bad, sparse };

struct AbsentColumns {
  uint32_t count = 0;
  uint32_t bytes = 0;  // The space that the columns would take if stored as missing values.
};

inline size_t number_bytes(const Column& column) {
  return column.width * (column.stores_doubles ? sizeof(double) : sizeof(float));
}

/// The bytes of a missing value, or 0 for a column that a sparse record cannot leave out.
inline size_t missing_value_bytes(const Column& column) {
  using enum Column::Kind;
  if (column.kind == number) return number_bytes(column);
  if (column.kind == category || column.kind == id) {
    return column.is_list ? sizeof(uint32_t) : sizeof no_id;
  }
  return column.kind == indices ? sizeof(uint32_t) : 0;
}

struct StoredImage {
  /// Pixels as bytes or as floats, or the contents of an image file, such as a PNG.
  enum class Form : uint8_t { bytes, floats, encoded };

  ImageSize size;
  uint32_t form = 0;   // A Form, as wide as the other fields so that no padding is stored.
  uint32_t bytes = 0;  // The size of the image data that follows.

  [[nodiscard]] bool is(Form wanted) const { return form == static_cast<uint32_t>(wanted); }
};

/// A growing buffer of encoded records, which reuses its memory without zeroing it.
class RecordBytes {
 public:
  template <typename T>
  [[gnu::always_inline]] void put(const T& value) {
    std::memcpy(extend(sizeof value), &value, sizeof value);
  }
  void put_bytes(const void* bytes, size_t size) {
    if (size > 0) std::memcpy(extend(size), bytes, size);
  }
  template <typename T>
  void replace(size_t offset, const T& value) {
    std::memcpy(buffer_.data() + offset, &value, sizeof value);
  }
  void cut_to(size_t size) { size_ = size; }

  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] std::string_view view() const { return {buffer_.data(), size_}; }

 private:
  [[gnu::always_inline]] char* extend(size_t size) {
    if (size_ + size > buffer_.size()) [[unlikely]]
      grow(size);
    size_ += size;
    return buffer_.data() + size_ - size;
  }

  void grow(size_t size);

  std::string buffer_;
  size_t size_ = 0;
};

/// Throws an error that the store (the cache of imported records) is damaged.
[[noreturn]] void refuse_damaged_store();

/// Reads one stored record from its start on, and never past its end.
class RecordCursor {
 public:
  explicit RecordCursor(std::string_view bytes) : rest_(bytes) {}

  /// The next `size` bytes, or empty for a column that a sparse record leaves out.
  std::string_view take_bytes(size_t size) {
    if (size > rest_.size()) [[unlikely]] {
      pass_absent_bytes(size);
      return {};
    }
    const std::string_view bytes = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return bytes;
  }

  template <typename T>
  T take() {
    T value{};
    if (sizeof value > rest_.size()) [[unlikely]] {
      pass_absent_bytes(sizeof value);
      if constexpr (std::is_floating_point_v<T>) value = NAN;
      return value;
    }
    rest_.copy(reinterpret_cast<char*>(&value), sizeof value);
    rest_.remove_prefix(sizeof value);
    return value;
  }

  /// Reads the RecordForm, and so must be the first call on every record.
  bool take_is_bad() {
    const auto form = take<RecordForm>();
    if (form == RecordForm::sparse) [[unlikely]]
      start_run();
    return form == RecordForm::bad;
  }

  /// Skips all the absent columns that come next, and returns their number. Call between columns.
  size_t skip_absent_columns() {
    if (!rest_.empty() || later_bytes_ == 0) return 0;
    const auto absent = cursor_after_run().take<AbsentColumns>();
    pass_absent_bytes(absent.bytes);
    return absent.count;
  }

  std::string_view take_text() { return take_bytes(take<uint32_t>()); }

  /// One of a number column's `width` values.
  double take_number(const Column& column) {
    return column.stores_doubles ? take<double>() : take<float>();
  }

  /// Calls `visit(id)` for each id of the column, or once with `no_id` when there is none.
  template <typename Visit>
  void take_ids(bool list, const Visit& visit) {
    const uint32_t count = list ? take<uint32_t>() : 1;
    if (count == 0) visit(no_id);
    for (uint32_t i = 0; i < count; ++i) visit(take<uint64_t>());
  }

  /// Calls `visit(position, index, weight)` for each entry of an `indices` column.
  template <typename Visit>
  void take_indices(const Visit& visit) {
    const auto count = take<uint32_t>();
    RecordCursor indices(take_bytes(count * sizeof(uint64_t)));
    for (uint32_t i = 0; i < count; ++i) visit(i, indices.take<uint64_t>(), take<float>());
  }

  void skip(const Column& column) {
    if (column.kind == Column::Kind::number) {
      take_bytes(number_bytes(column));
    } else if (column.kind == Column::Kind::indices) {
      take_bytes(take<uint32_t>() * (sizeof(uint64_t) + sizeof(float)));
    } else if (column.kind == Column::Kind::image) {
      take_bytes(take<StoredImage>().bytes);
    } else {
      take_bytes((column.is_list ? take<uint32_t>() : 1) * sizeof(uint64_t));
    }
  }

  /// Skips a column, and says whether it had no value at all.
  bool take_is_missing(const Column& column);

  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  [[nodiscard]] RecordCursor cursor_after_run() const {
    return RecordCursor({rest_.data() + rest_.size(), later_bytes_});
  }
  /// Cuts `rest_`, which starts with the size of a run, to that run.
  void start_run();
  /// Skips `size` bytes' worth of absent columns. Throws if no such columns come next.
  void pass_absent_bytes(size_t size);

  std::string_view rest_;             // The unread bytes of the record, or of its current run.
  uint32_t later_bytes_ = 0;          // The record's bytes after `rest_`.
  uint32_t passed_absent_bytes_ = 0;  // How much of the next AbsentColumns' `bytes` is skipped.
};

}  // namespace edl
