#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/file_system.h"

namespace edl {

struct ParquetColumn {
  enum class Type : uint8_t { string, boolean, int64, float32, float64 };

  std::string name;
  Type type = Type::string;
};

/// Writes a Parquet file row by row. Every failure is an IoError.
class ParquetWriter {
 public:
  virtual ~ParquetWriter() = default;

  /// Each `add_` call fills the next cell, from left to right, and must fit its column's type.
  virtual void add_null() = 0;
  virtual void add_string(std::string_view text) = 0;
  virtual void add_boolean(bool truth) = 0;
  virtual void add_integer(int64_t number) = 0;
  virtual void add_real(double number) = 0;
  /// Writes the last rows and the footer.
  virtual void finish() = 0;
};

/// The Parquet-writing entry point of the shared library that holds all uses of Apache Arrow.
/// That library is loaded on demand, and exports this under the name `parquet_writers_entry`.
struct ParquetWriters {
  /// `file` must outlive the writer.
  std::unique_ptr<ParquetWriter> (*create)(OutputFile& file, const std::vector<ParquetColumn>&);
};

inline constexpr const char* parquet_writers_entry = "edl_parquet_writers";

}  // namespace edl
