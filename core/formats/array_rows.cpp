// Reads an array file, such as NumPy's .npy, record by record, and decodes its elements. The first
// axis counts the records.
#include "core/formats/array_rows.h"

#include <bit>
#include <cmath>
#include <limits>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/base/utf8.h"
#include "core/schema/limits.h"

namespace edl {
namespace {

/// A column-major array must be loaded whole into memory before it can be read record by record.
constexpr int64_t max_column_major_bytes = int64_t{1} << 30;

[[noreturn]] void refuse_truncated(const Input& input, int64_t promised, int64_t found) {
  refuse_file(
      {.file = input.path()},
      fmt::format("the file is truncated: its header promises {}, and it ends at byte {}, "
                  "after {}",
                  counted(promised, "record"), with_commas(input.offset()), with_commas(found)),
      "copy or download the file again");
}

/// Yields a column-major array's bytes in row-major order.
class TransposedBytes final : public ByteSource {
 public:
  TransposedBytes(Input input, const ArrayHeader& header, size_t record_bytes)
      : shape_(header.shape), element_bytes_(header.type.size), index_(shape_.size()) {
    if (shape_[0] > max_column_major_bytes / static_cast<int64_t>(record_bytes)) {
      refuse_file({.file = input.path()}, "an array in Fortran order may take at most 1 GiB",
                  "save `numpy.ascontiguousarray(array)` instead");
    }
    if (!input.take(shape_[0] * record_bytes, array_)) refuse_truncated(input, shape_[0], 0);
    file_position_ = input.file_position();
  }

  size_t read(std::span<char> bytes) override {
    size_t count = 0;
    for (; count < bytes.size() && bytes_read_ < array_.size(); ++count, ++bytes_read_) {
      const size_t byte_in_element = bytes_read_ % element_bytes_;
      if (byte_in_element == 0) advance();
      bytes[count] = array_[(element_ * element_bytes_) + byte_in_element];
    }
    return count;
  }

  [[nodiscard]] int64_t file_position() const override { return file_position_; }

 private:
  /// Sets `element_` to the column-major position of `index_`, and then increments `index_` with
  /// its last axis fastest.
  void advance() {
    element_ = 0;
    bool carry = true;
    for (size_t axis = shape_.size(); axis-- > 0;) {
      element_ = (element_ * shape_[axis]) + index_[axis];
      if (!carry) continue;
      carry = ++index_[axis] == shape_[axis];
      if (carry) index_[axis] = 0;
    }
  }

  Shape shape_;
  size_t element_bytes_;
  Shape index_;
  std::string array_;
  size_t element_ = 0;
  size_t bytes_read_ = 0;
  int64_t file_position_ = 0;
};

size_t checked_record_bytes(const Input& input, const ArrayHeader& header) {
  const std::string shape = shape_text(header.shape);
  if (header.shape.empty() || header.shape.size() > 4) {
    refuse_file({.file = input.path()}, fmt::format("an array of shape {} holds no records", shape),
                "a table is [records, columns], and images are [records, height, width, channels]");
  }
  auto bytes = static_cast<int64_t>(header.type.size);
  for (const int64_t size : std::span(header.shape).subspan(1)) {
    if (size < 1 || size > max_record_bytes / bytes) {
      refuse_file({.file = input.path()},
                  fmt::format("a record of an array of shape {} is empty, or larger than the limit "
                              "of {} MiB",
                              shape, max_record_bytes >> 20),
                  "check that the header is not damaged, and that the first axis counts records");
    }
    bytes *= size;
  }
  return bytes;
}

int64_t signed_element(std::string_view bytes, StoredElement type) {
  const size_t spare_bits = 64 - (8 * type.size);
  return static_cast<int64_t>(read_unsigned(bytes, type.size, type.big_endian) << spare_bits) >>
         spare_bits;
}

}  // namespace

ArrayRows::ArrayRows(Input& input, ArrayHeader header)
    : input_(input),
      header_(std::move(header)),
      record_bytes_(checked_record_bytes(input, header_)) {
  if (header_.column_major) input_.wrap<TransposedBytes>(header_, record_bytes_);
}

void ArrayRows::take(int64_t count, std::string& bytes) {
  bytes.clear();
  const bool is_complete = input_.take(count * record_bytes_, bytes);
  taken_ += static_cast<int64_t>(bytes.size() / record_bytes_);
  if (!is_complete) refuse_truncated(input_, records(), taken_);
}

void ArrayRows::expect_end() {
  if (input_.peek(1).empty()) return;
  refuse_file({.file = input_.path()},
              fmt::format("the file goes on at byte {}, past the {} that its header promises",
                          with_commas(input_.offset()), counted(records(), "record")),
              "write one array to a file, with its true count in the header");
}

float element_number(std::string_view bytes, StoredElement type) {
  if (type.kind == StoredElement::Kind::signed_integer) {
    return static_cast<float>(signed_element(bytes, type));
  }
  const uint64_t bits = read_unsigned(bytes, type.size, type.big_endian);
  if (type.kind != StoredElement::Kind::real) return static_cast<float>(bits);
  if (type.size == 2) return std::bit_cast<_Float16>(static_cast<uint16_t>(bits));
  if (type.size == 4) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  const double wide = element_double(bytes, type);
  return std::abs(wide) > std::numeric_limits<float>::max() ? INFINITY : static_cast<float>(wide);
}

// `type` must be a 64-bit float.
double element_double(std::string_view bytes, StoredElement type) {
  return std::bit_cast<double>(read_unsigned(bytes, type.size, type.big_endian));
}

// True for strings, and for integers so wide that a float might round them.
bool is_read_as_text(StoredElement type) {
  return type.kind != StoredElement::Kind::real &&
         (type.size > 2 || type.kind == StoredElement::Kind::bytes);
}

std::string element_text(std::string_view bytes, StoredElement type) {
  if (type.kind == StoredElement::Kind::signed_integer) {
    return std::to_string(signed_element(bytes, type));
  }
  if (type.kind == StoredElement::Kind::unsigned_integer) {
    return std::to_string(read_unsigned(bytes, type.size, type.big_endian));
  }
  if (type.kind == StoredElement::Kind::bytes)
    return std::string(trimmed(bytes.substr(0, type.size)));
  // The remaining kind is UTF-32. This converts it to UTF-8, with invalid bytes escaped.
  std::string text =
      with_bytes_escaped(bytes.substr(0, type.size), type.big_endian ? "UCS-4BE" : "UCS-4LE");
  std::erase(text, '\0');
  return text;
}

}  // namespace edl
