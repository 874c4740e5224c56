// Adapts edl's files and streams to Arrow's interfaces. An exception becomes a failed Status.
#pragma once

#include <memory>

#include <arrow/io/type_fwd.h>

#include "core/arrow/columnar.h"

namespace edl {

std::shared_ptr<arrow::io::RandomAccessFile> arrow_file_of(std::unique_ptr<InputFile> file);
/// `take(count)` returns the stream's next `count` bytes, or fewer at its end.
std::shared_ptr<arrow::io::InputStream> arrow_stream_of(ColumnarFormats::Take take);
/// `file` must outlive the returned stream.
std::shared_ptr<arrow::io::OutputStream> arrow_output_of(OutputFile& file);

}  // namespace edl
