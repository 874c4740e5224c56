#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/formats/array_file.h"

namespace edl {

/// Reads an array file, such as NumPy's .npy, whose first axis counts the records. The bytes come
/// in row-major order, even if the file is column-major.
class ArrayRows {
 public:
  /// `input` must be positioned just after the file's header, and must outlive this object.
  ArrayRows(Input& input, ArrayHeader header);

  [[nodiscard]] const ArrayHeader& header() const { return header_; }
  [[nodiscard]] int64_t records() const { return header_.shape[0]; }
  [[nodiscard]] size_t record_bytes() const { return record_bytes_; }
  [[nodiscard]] int64_t offset() const { return input_.offset(); }

  /// Replaces `bytes` by the next `count` records. Throws when the file ends too soon.
  void take(int64_t count, std::string& bytes);
  /// Throws when the file goes on past its last record.
  void expect_end();

 private:
  Input& input_;
  ArrayHeader header_;
  size_t record_bytes_;
  int64_t taken_ = 0;
};

/// Decodes one numeric element as a float.
float element_number(std::string_view bytes, StoredElement type);

/// Decodes one element, whose `type` must be a 64-bit float.
double element_double(std::string_view bytes, StoredElement type);

/// Whether to decode an element with `element_text`: true for strings, and for integer types that a
/// float might round, whose decimal digits keep the exact value.
bool is_read_as_text(StoredElement type);
std::string element_text(std::string_view bytes, StoredElement type);

}  // namespace edl
