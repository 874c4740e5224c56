// Buffered reading of a data file's bytes, from disk, S3, memory or the saved copy of a pipe.
#include "core/formats/input.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>

#include <fcntl.h>
#include <fmt/core.h>

#include "core/base/descriptor.h"
#include "core/base/text.h"
#include "core/formats/pipes.h"
#include "core/s3/s3.h"

namespace edl {
namespace {

constexpr size_t min_input_buffer_bytes = 8 << 10;

class DiskBytes final : public ByteSource {
 public:
  explicit DiskBytes(std::string path)
      : path_(std::move(path)), file_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (!file_) refuse();
  }

  size_t read(std::span<char> bytes) override {
    for (;;) {
      const ssize_t count = ::read(file_.get(), bytes.data(), bytes.size());
      if (count >= 0) {
        position_ += count;
        return count;
      }
      if (errno != EINTR) refuse();
    }
  }

  [[nodiscard]] int64_t file_position() const override { return position_; }

 private:
  [[noreturn]] void refuse() const {
    const std::string cause = std::generic_category().message(errno);
    throw UserError({.code = "invalid_data",
                     .message = fmt::format("cannot read {}: {}", backticked(path_), cause),
                     .hint = "check that the file exists and that you may read it"});
  }

  std::string path_;
  Descriptor file_;
  int64_t position_ = 0;
};

class InputFileBytes final : public ByteSource {
 public:
  explicit InputFileBytes(std::unique_ptr<InputFile> file) : file_(std::move(file)) {}

  size_t read(std::span<char> bytes) override {
    bytes = bytes.first(std::min(std::ssize(bytes), file_->size() - position_));
    file_->read(position_, std::as_writable_bytes(bytes));
    position_ += std::ssize(bytes);
    return bytes.size();
  }

  [[nodiscard]] int64_t file_position() const override { return position_; }

 private:
  std::unique_ptr<InputFile> file_;
  int64_t position_ = 0;
};

class MemoryBytes final : public ByteSource {
 public:
  explicit MemoryBytes(std::string_view bytes) : bytes_(bytes) {}

  size_t read(std::span<char> bytes) override {
    const size_t count = bytes_.copy(bytes.data(), bytes.size(), position_);
    position_ += count;
    return count;
  }

  [[nodiscard]] int64_t file_position() const override { return static_cast<int64_t>(position_); }

 private:
  std::string_view bytes_;
  size_t position_ = 0;
};

}  // namespace

std::unique_ptr<InputFile> open_data_file(const std::string& path) {
  if (std::unique_ptr<InputFile> copy = open_pipe_copy(path)) return copy;
  if (is_s3(path)) return open_s3_object(path);
  try {
    return make_disk_file_system()->open(path);
  } catch (const IoError& error) {
    refuse_file({.file = path}, error.what(),
                "check that the file exists and that you may read it");
  }
}

// Opens the file without decompressing it.
Input Input::open_as_stored(const std::string& path) {
  if (std::unique_ptr<InputFile> copy = open_pipe_copy(path)) {
    return {path, std::make_unique<InputFileBytes>(std::move(copy))};
  }
  if (is_s3(path))
    return {path, std::make_unique<InputFileBytes>(make_s3_file_system()->open(path))};
  return {path, std::make_unique<DiskBytes>(path)};
}

Input Input::open(const std::string& path) {
  Input input = open_as_stored(path);
  decompress(input);
  return input;
}

Input Input::of_bytes(std::string name, std::string_view bytes) {
  Input input(std::move(name), std::make_unique<MemoryBytes>(bytes));
  decompress(input);
  return input;
}

// The buffer grows only as bytes arrive, so a huge `count` from a corrupt length field does not by
// itself allocate memory.
std::string_view Input::peek(size_t count) {
  while (end_ - begin_ < count) {
    if (end_ == buffer_.size() && begin_ > 0) {
      std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
      end_ -= begin_;
      begin_ = 0;
    }
    if (end_ == buffer_.size()) buffer_.resize(std::max(min_input_buffer_bytes, 2 * end_));
    const size_t arrived = source_->read(std::span(buffer_).subspan(end_));
    if (arrived == 0) break;
    end_ += arrived;
  }
  return {buffer_.data() + begin_, std::min(count, end_ - begin_)};
}

void Input::skip(size_t count) {
  EDL_ASSERT(count <= end_ - begin_);
  begin_ += count;
  offset_ += static_cast<int64_t>(count);
}

bool Input::take(size_t count, std::string& bytes) {
  const std::string_view taken = peek(count);
  bytes += taken;
  skip(taken.size());
  return taken.size() == count;
}

void refuse_file(Place place, std::string message, std::string hint) {
  throw UserError({.code = "invalid_data",
                   .message = std::move(message),
                   .hint = std::move(hint),
                   .place = std::move(place)});
}

}  // namespace edl
