// The FileSystem for local and mounted disks. To pin a file is to mark it as in use, with a shared
// lock that other processes can see.
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <system_error>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "core/base/descriptor.h"
#include "core/base/error.h"
#include "core/base/file_system.h"
#include "core/base/text.h"

namespace edl {
namespace {

[[noreturn]] void throw_disk_error(std::string_view action, const std::string& path,
                                   std::string_view cause) {
  throw IoError(fmt::format("{} `{}`: {}", action, printable(path), cause));
}

std::string parent_folder(const std::string& path) {
  const std::filesystem::path parent = std::filesystem::path(path).parent_path();
  return parent.empty() ? "." : parent.string();
}

/// Makes a folder's entries durable. Some network file systems cannot, and return EINVAL.
void sync_folder(const std::string& path) {
  const Descriptor folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder && errno == EACCES) return;
  if (!folder || (::fsync(folder.get()) != 0 && errno != EINVAL)) throw_errno("cannot sync", path);
}

void read_all(const Descriptor& file, const std::string& path, int64_t offset,
              std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::pread(file.get(), bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw_errno("cannot read", path);
    if (count == 0) throw_disk_error("cannot read", path, "it ends too early");
    bytes = bytes.subspan(count);
    offset += count;
  }
}

class DiskInputFile final : public InputFile {
 public:
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  explicit DiskInputFile(const std::string& path)
      : path_(path), file_(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
    struct stat status{};
    if (!file_ || ::fstat(file_.get(), &status) != 0) throw_errno("cannot open", path);
    if (!S_ISREG(status.st_mode)) throw_disk_error("cannot open", path, "it is not a regular file");
    size_ = status.st_size;
  }

  [[nodiscard]] int64_t size() const override { return size_; }

  void read(int64_t offset, std::span<std::byte> bytes) override {
    read_all(file_, path_, offset, bytes);
  }

 private:
  std::string path_;
  Descriptor file_;
  int64_t size_ = 0;
};

class DiskOutputFile final : public OutputFile {
 public:
  DiskOutputFile(const std::string& path, int flags)
      : path_(path), file_(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666)) {
    if (!file_) throw_errno("cannot create", path);
  }

  void write(std::span<const std::byte> bytes) override {
    const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    if (!write_all(file_.get(), text)) throw_errno("cannot write", path_);
  }

  void sync() override {
    if (::fsync(file_.get()) != 0 && errno != EINVAL) throw_errno("cannot write", path_);
  }

 private:
  std::string path_;
  Descriptor file_;
};

class DiskScratchFile final : public ScratchFile {
 public:
  explicit DiskScratchFile(const std::string& folder) : folder_(folder) {
    if (!make_private_folders(folder)) throw_errno("cannot create", folder);
    file_ = Descriptor(::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR));
    if (file_) return;
    // NFS has no O_TMPFILE.
    std::string path = folder + "/scratch-XXXXXX";
    file_ = Descriptor(::mkostemp(path.data(), O_CLOEXEC));
    if (!file_) throw_errno("cannot create a file in", folder);
    ::unlink(path.c_str());
  }

  void append(std::span<const std::byte> bytes) override {
    const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    if (!write_all(file_.get(), text)) throw_errno("cannot write to", folder_);
  }

  void read(int64_t offset, std::span<std::byte> bytes) override {
    read_all(file_, folder_, offset, bytes);
  }

 private:
  std::string folder_;
  Descriptor file_;
};

class DiskFileSystem final : public FileSystem {
 public:
  std::unique_ptr<InputFile> open(const std::string& path) override {
    return std::make_unique<DiskInputFile>(path);
  }

  std::unique_ptr<OutputFile> create(const std::string& path) override {
    return std::make_unique<DiskOutputFile>(path, O_TRUNC);
  }

  std::unique_ptr<OutputFile> append(const std::string& path) override {
    return std::make_unique<DiskOutputFile>(path, O_APPEND);
  }

  std::unique_ptr<ScratchFile> create_scratch(const std::string& folder) override {
    return std::make_unique<DiskScratchFile>(folder);
  }

  bool exists(const std::string& path) override {
    std::error_code ignored;
    return std::filesystem::exists(path, ignored);
  }

  bool is_folder(const std::string& path) override {
    std::error_code ignored;
    return std::filesystem::is_directory(path, ignored);
  }

  std::vector<std::string> list(const std::string& folder) override {
    std::vector<std::string> names;
    std::error_code error;
    std::filesystem::directory_iterator entry(folder, error);
    for (; !error && entry != std::filesystem::directory_iterator(); entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    if (error && error != std::errc::no_such_file_or_directory) {
      throw_disk_error("cannot list", folder, error.message());
    }
    std::ranges::sort(names);
    return names;
  }

  void make_folders(const std::string& path) override {
    std::error_code error;
    const bool created = std::filesystem::create_directories(path, error);
    if (error) throw_disk_error("cannot create", path, error.message());
    if (created) sync_folder(parent_folder(path));
  }

  void rename(const std::string& from, const std::string& to) override {
    if (is_folder(from)) sync_folder(from);
    if (std::rename(from.c_str(), to.c_str()) != 0) throw_errno("cannot create", to);
    sync_folder(parent_folder(to));
  }

  void remove(const std::string& path) override {
    std::error_code error;
    std::filesystem::remove_all(path, error);
    if (error && error != std::errc::no_such_file_or_directory) {
      throw_disk_error("cannot remove", path, error.message());
    }
  }

  bool link(const std::string& from, const std::string& to) override {
    std::error_code error;
    std::filesystem::create_hard_link(from, to, error);
    return !error;
  }

  void pin(const std::string& file) override {
    Descriptor pinned(::open(file.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    struct flock shared{.l_type = F_RDLCK, .l_whence = SEEK_SET};
    // The wait is short: the only exclusive lock, in `rename_unless_pinned`, lasts for one rename.
    if (!pinned || ::fcntl(pinned.get(), F_OFD_SETLKW, &shared) != 0) return;
    const std::scoped_lock lock(mutex_);
    pinned_.push_back(std::move(pinned));
  }

  bool rename_unless_pinned(const std::string& from, const std::string& to,
                            const std::string& file) override {
    struct flock exclusive{.l_type = F_WRLCK, .l_whence = SEEK_SET};
    const Descriptor locked(::open(file.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
    if (locked && ::fcntl(locked.get(), F_OFD_SETLK, &exclusive) != 0 &&
        (errno == EAGAIN || errno == EACCES)) {
      return false;
    }
    rename(from, to);
    return true;
  }

 private:
  std::mutex mutex_;
  std::vector<Descriptor> pinned_;
};

}  // namespace

std::unique_ptr<FileSystem> make_disk_file_system() { return std::make_unique<DiskFileSystem>(); }

std::unique_ptr<ScratchFile> FileSystem::create_scratch(const std::string& folder) {
  throw_disk_error("cannot create a file in", folder, "it is not on this host");
}

bool make_private_folders(const std::string& folder) {
  std::filesystem::path path;
  std::error_code ignored;
  for (const std::filesystem::path& name : std::filesystem::path(folder)) {
    path /= name;
    if (std::filesystem::exists(path, ignored)) continue;
    if (::mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) return false;
  }
  return true;
}

}  // namespace edl
