#include <algorithm>
#include <mutex>
#include <set>

#include "core/base/text.h"
#include "core/s3/s3.h"

namespace edl {
namespace {

constexpr int64_t least_read_ahead_bytes = int64_t{128} << 10;
constexpr int64_t most_read_ahead_bytes = int64_t{16} << 20;

/// Serves reads from a read-ahead buffer, `block_`, whose size doubles while reads are sequential.
class ReadAhead final : public InputFile {
 public:
  explicit ReadAhead(std::unique_ptr<InputFile> file) : file_(std::move(file)) {}

  [[nodiscard]] int64_t size() const override { return file_->size(); }

  void read(int64_t offset, std::span<std::byte> bytes) override {
    const std::scoped_lock lock(mutex_);
    while (!bytes.empty()) {
      if (offset < start_ || offset >= start_ + std::ssize(block_))
        fetch(offset, std::ssize(bytes));
      const int64_t count = std::min(std::ssize(bytes), start_ + std::ssize(block_) - offset);
      std::copy_n(block_.begin() + (offset - start_), count, bytes.begin());
      bytes = bytes.subspan(count);
      offset += count;
    }
  }

 private:
  void fetch(int64_t offset, int64_t asked_bytes) {
    const bool is_sequential = offset == start_ + std::ssize(block_);
    const int64_t wanted =
        std::clamp(std::max(asked_bytes, is_sequential ? 2 * std::ssize(block_) : 0),
                   least_read_ahead_bytes, most_read_ahead_bytes);
    // A read past the end asks for one byte, and so fails.
    std::vector<std::byte> block(std::max<int64_t>(1, std::min(wanted, size() - offset)));
    file_->read(offset, block);
    block_ = std::move(block);
    start_ = offset;
  }

  std::unique_ptr<InputFile> file_;
  std::mutex mutex_;
  std::vector<std::byte> block_;
  int64_t start_ = 0;  // Where `block_` lies in the file.
};

class S3FileSystem final : public FileSystem {
 public:
  std::unique_ptr<InputFile> open(const std::string& path) override {
    return std::make_unique<ReadAhead>(open_s3_object(path));
  }

  std::unique_ptr<OutputFile> create(const std::string& path) override {
    return create_object(path);
  }

  std::unique_ptr<OutputFile> append(const std::string& path) override {
    throw IoError("S3 cannot append to " + backticked(path));
  }

  bool exists(const std::string& path) override { return find_object(path).has_value(); }

  bool is_folder(const std::string& path) override {
    const std::optional<ObjectInfo> found = find_object(path);
    return found && found->is_folder;
  }

  std::vector<std::string> list(const std::string& folder) override {
    std::set<std::string> names;
    for (const ObjectInfo& entry : list_objects(folder, /*recursive=*/false)) {
      names.insert(entry.path.substr(entry.path.rfind('/') + 1));
    }
    return {names.begin(), names.end()};
  }

  void make_folders(const std::string& /*path*/) override {}

  void rename(const std::string& from, const std::string& /*to*/) override {
    throw IoError("S3 cannot rename " + backticked(from));
  }

  void remove(const std::string& path) override { remove_objects(path); }
};

}  // namespace

std::unique_ptr<FileSystem> make_s3_file_system() { return std::make_unique<S3FileSystem>(); }

std::unique_ptr<FileSystem> make_file_system_for(std::string_view path) {
  return is_s3(path) ? make_s3_file_system() : make_disk_file_system();
}

}  // namespace edl
