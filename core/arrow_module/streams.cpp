// Adapts edl's files and byte streams to Apache Arrow's I/O interfaces.
#include "core/arrow_module/streams.h"

#include <algorithm>
#include <span>

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include "core/arrow_module/status.h"

namespace edl {
namespace {

template <typename Action>
arrow::Status status_of(const Action& action) {
  try {
    action();
    return arrow::Status::OK();
  } catch (const std::exception& error) {
    return arrow::Status::IOError(error.what());
  }
}

using BufferResult = arrow::Result<std::shared_ptr<arrow::Buffer>>;

// NOLINTBEGIN(readability-identifier-naming): Arrow's interfaces fix these method names.
template <typename Interface>
class Positioned : public Interface {
 public:
  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }
  [[nodiscard]] arrow::Result<int64_t> Tell() const override { return position; }

  int64_t position = 0;
};

class FileAdapter final : public Positioned<arrow::io::RandomAccessFile> {
 public:
  explicit FileAdapter(std::unique_ptr<InputFile> file) : file_(std::move(file)) {}

  arrow::Result<int64_t> GetSize() override { return file_->size(); }

  arrow::Status Seek(int64_t offset) override {
    position = offset;
    return arrow::Status::OK();
  }

  arrow::Result<int64_t> Read(int64_t count, void* out) override {
    ARROW_ASSIGN_OR_RAISE(count, ReadAt(position, count, /*allow_short_read=*/true, out));
    position += count;
    return count;
  }

  BufferResult Read(int64_t count) override {
    ARROW_ASSIGN_OR_RAISE(auto buffer, ReadAt(position, count, /*allow_short_read=*/true));
    position += buffer->size();
    return buffer;
  }

  using RandomAccessFile::ReadAt;

  arrow::Result<int64_t> ReadAt(int64_t offset, int64_t count, bool allow_short_read,
                                void* out) override {
    ARROW_ASSIGN_OR_RAISE(count, available(offset, count, allow_short_read));
    ARROW_RETURN_NOT_OK(status_of([&] {
      if (count > 0) file_->read(offset, std::span(static_cast<std::byte*>(out), count));
    }));
    return count;
  }

  BufferResult ReadAt(int64_t offset, int64_t count, bool allow_short_read) override {
    ARROW_ASSIGN_OR_RAISE(count, available(offset, count, allow_short_read));
    ARROW_ASSIGN_OR_RAISE(auto buffer, arrow::AllocateBuffer(count, memory_pool()));
    ARROW_RETURN_NOT_OK(ReadAt(offset, count, allow_short_read, buffer->mutable_data()));
    return std::shared_ptr<arrow::Buffer>(std::move(buffer));
  }

 private:
  [[nodiscard]] arrow::Result<int64_t> available(int64_t offset, int64_t count,
                                                 bool allow_short_read) const {
    if (offset < 0 || count < 0 || offset > file_->size() ||
        (count > file_->size() - offset && !allow_short_read)) {
      return arrow::Status::IOError("it refers to bytes that it does not have");
    }
    return std::min(count, file_->size() - offset);
  }

  std::unique_ptr<InputFile> file_;
};

class StreamAdapter final : public Positioned<arrow::io::InputStream> {
 public:
  explicit StreamAdapter(ColumnarFormats::Take take) : take_(std::move(take)) {}

  arrow::Result<int64_t> Read(int64_t count, void* out) override {
    ARROW_ASSIGN_OR_RAISE(const auto buffer, Read(count));
    std::copy_n(buffer->data(), buffer->size(), static_cast<uint8_t*>(out));
    return buffer->size();
  }

  BufferResult Read(int64_t count) override {
    std::string bytes;
    ARROW_RETURN_NOT_OK(status_of([&] { bytes = take_(count); }));
    // Arrow itself would accept a stream that is truncated between two IPC messages as complete.
    if (std::ssize(bytes) < count) return arrow::Status::IOError("it ends before its end marker");
    position += count;
    return arrow::Buffer::FromString(std::move(bytes));
  }

 private:
  ColumnarFormats::Take take_;  // Returns the stream's next bytes, up to the given count.
};

class OutputAdapter final : public Positioned<arrow::io::OutputStream> {
 public:
  explicit OutputAdapter(OutputFile& file) : file_(file) {}

  using OutputStream::Write;

  arrow::Status Write(const void* bytes, int64_t count) override {
    position += count;
    return status_of([&] { file_.write(std::span(static_cast<const std::byte*>(bytes), count)); });
  }

 private:
  OutputFile& file_;
};
// NOLINTEND(readability-identifier-naming)

}  // namespace

std::shared_ptr<arrow::io::RandomAccessFile> arrow_file_of(std::unique_ptr<InputFile> file) {
  return std::make_shared<FileAdapter>(std::move(file));
}

std::shared_ptr<arrow::io::InputStream> arrow_stream_of(ColumnarFormats::Take take) {
  return std::make_shared<StreamAdapter>(std::move(take));
}

std::shared_ptr<arrow::io::OutputStream> arrow_output_of(OutputFile& file) {
  return std::make_shared<OutputAdapter>(file);
}

}  // namespace edl
