// Opens Parquet and Arrow files. This folder is built as a shared library that is loaded on demand,
// and exports these functions in a `ColumnarFormats` struct.
#pragma once

#include <memory>

#include "core/arrow/columnar.h"

namespace edl {

/// `read_bytes` is the size of the buffer through which each Parquet column is read from `file`.
std::unique_ptr<ColumnarFile> open_parquet(std::unique_ptr<InputFile> file, int64_t read_bytes);
std::unique_ptr<ColumnarFile> open_arrow_file(std::unique_ptr<InputFile> file);
/// `take(count)` returns the stream's next `count` bytes, or fewer at its end.
std::unique_ptr<ColumnarFile> open_arrow_stream(ColumnarFormats::Take take);

}  // namespace edl
