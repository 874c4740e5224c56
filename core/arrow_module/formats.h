// The readers of Parquet and Arrow files, which the module exports as its `ColumnarFormats`.
#pragma once

#include <memory>

#include "core/arrow/columnar.h"

namespace edl {

std::unique_ptr<ColumnarFile> open_parquet(std::unique_ptr<InputFile> file, int64_t read_bytes);
std::unique_ptr<ColumnarFile> open_arrow_file(std::unique_ptr<InputFile> file);
std::unique_ptr<ColumnarFile> open_arrow_stream(ColumnarFormats::Take take);

}  // namespace edl
