// The data cache: a folder, shared by jobs, that holds imported records (`.edl-store`), small
// cached texts called notes (`.edl-note`) and lock files. A sweep evicts old files.
#include "core/store/cache.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <system_error>
#include <vector>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "core/base/error.h"
#include "core/base/file_system.h"
#include "core/base/hash.h"
#include "core/base/text.h"
#include "core/formats/paths.h"

namespace edl {
namespace {

constexpr std::string_view unfinished_prefix = "unfinished-";
constexpr std::array cache_endings = {".edl-store", ".edl-note", ".edl-lock"};
constexpr size_t copied_piece_bytes = 1 << 20;

std::string note_checksum(std::string_view text) { return fmt::format("{:016x}", hash_text(text)); }

struct CacheEntry {
  std::string path;
  int64_t bytes = 0;
  int64_t used_seconds = 0;
  bool unfinished = false;
};

/// Lists only edl's own files: the folder is the user's choice, and may hold other things.
std::vector<CacheEntry> newest_entries_first(const std::string& folder) {
  std::vector<CacheEntry> entries;
  for (const std::string& name : names_in_folder(folder)) {
    const bool unfinished = name.starts_with(unfinished_prefix) && name.ends_with(".edl");
    const auto is_ending = [&](std::string_view ending) { return name.ends_with(ending); };
    if (!unfinished && std::ranges::none_of(cache_endings, is_ending)) continue;
    const std::string path = fmt::format("{}/{}", folder, name);
    struct stat status{};
    if (::lstat(path.c_str(), &status) != 0) continue;
    entries.push_back({path, status.st_size, status.st_mtim.tv_sec, unfinished});
  }
  std::ranges::sort(entries, std::greater(), &CacheEntry::used_seconds);
  return entries;
}

/// A process that uses a cache file holds a shared lock on it. The file is opened for writing here
/// because NFS gives no exclusive lock otherwise. On a file system without locks, a file is
/// protected only by having been used recently.
bool remove_unless_open(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW));
  if (!file || (::flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)) return false;
  return ::unlink(path.c_str()) == 0;
}

}  // namespace

CacheFile::CacheFile(std::string folder)
    : folder_(std::move(folder)),
      path_(fmt::format("{}/{}XXXXXX.edl", folder_, unfinished_prefix)) {
  if (make_private_folders(folder_)) {
    file_ = Descriptor(::mkostemps(path_.data(), /*suffixlen=*/4, O_CLOEXEC));
  }
  if (!file_) refuse();
  ::flock(file_.get(), LOCK_SH);
}

CacheFile::~CacheFile() {
  if (!path_.empty()) ::unlink(path_.c_str());
}

void CacheFile::reserve(size_t bytes) const {
  constexpr size_t least_reserved_bytes = 256 << 10;
  // A failure to preallocate is ignored: the write that follows reports a full disk.
  if (bytes >= least_reserved_bytes) ::fallocate(file_.get(), FALLOC_FL_KEEP_SIZE, size_, bytes);
}

void CacheFile::write(std::string_view bytes) {
  size_ += std::ssize(bytes);
  if (!write_all(file_.get(), bytes)) refuse();
}

void CacheFile::read_back(const std::function<void(std::string_view)>& take) const {
  std::string piece(std::min<size_t>(copied_piece_bytes, size_), '\0');
  for (int64_t done = 0; done < size_;) {
    const ssize_t count = ::pread(file_.get(), piece.data(), piece.size(), done);
    if (count <= 0) refuse();
    take(std::string_view(piece).substr(0, count));
    done += count;
  }
}

void CacheFile::publish(const std::string& name) {
  const std::string path = fmt::format("{}/{}", folder_, name);
  file_ = Descriptor();  // On NFS, other hosts see all of a file only once it is closed.
  if (::rename(path_.c_str(), path.c_str()) != 0) refuse();
  path_.clear();
}

void CacheFile::refuse() const {
  const std::string cause = std::generic_category().message(errno);
  throw UserError(
      {.code = "io_error",
       .message = fmt::format("cannot write to the data cache {}: {}", backticked(folder_), cause),
       .hint = "set EDL_CACHE_DIR to a folder with room for a copy of the data; the old one may be "
               "deleted at any time"});
}

std::optional<std::string> read_cache_note(const std::string& folder, const std::string& key) {
  const Descriptor file = open_cache_file(fmt::format("{}/{}.edl-note", folder, key));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) return std::nullopt;
  std::string note(status.st_size, '\0');
  if (::read(file.get(), note.data(), note.size()) != status.st_size) return std::nullopt;
  std::string text = note.substr(std::min(note.size(), note_checksum("").size()));
  if (!note.starts_with(note_checksum(text))) return std::nullopt;
  return text;
}

void write_cache_note(const std::string& folder, const std::string& key, std::string_view text) {
  CacheFile file(folder);
  file.write(note_checksum(text));
  file.write(text);
  file.publish(key + ".edl-note");
}

Descriptor open_cache_file(const std::string& path) {
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file) {
    ::flock(file.get(), LOCK_SH | LOCK_NB);
    ::futimens(file.get(), nullptr);
  }
  return file;
}

void discard_cache_file(const std::string& path, const Descriptor& file) {
  struct stat opened{};
  struct stat named{};
  if (::fstat(file.get(), &opened) == 0 && ::stat(path.c_str(), &named) == 0 &&
      opened.st_ino == named.st_ino) {
    ::unlink(path.c_str());
  }
}

Descriptor lock_cache_key(const std::string& folder, const std::string& key) {
  make_private_folders(folder);
  const std::string path = fmt::format("{}/{}.edl-lock", folder, key);
  Descriptor file(
      ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR));
  if (file) ::flock(file.get(), LOCK_EX);
  return file;
}

// Ages count back from the most recently used file. A file no older than `bounds.safe_seconds` is
// never removed, even if the cache is over its size limit.
void sweep_cache(const std::string& folder, const CacheBounds& bounds) {
  const std::vector<CacheEntry> entries = newest_entries_first(folder);
  int64_t kept_bytes = 0;
  for (const CacheEntry& entry : entries) {
    const int64_t age = entries.front().used_seconds - entry.used_seconds;
    const bool unwanted =
        entry.unfinished || age > bounds.idle_seconds || kept_bytes + entry.bytes > bounds.bytes;
    if (!unwanted || age <= bounds.safe_seconds || !remove_unless_open(entry.path)) {
      kept_bytes += entry.bytes;
    }
  }
}

void sweep_cache_if_due(const std::string& folder, int64_t added_bytes) {
  using Clock = std::chrono::steady_clock;
  constexpr int64_t least_large_bytes = 64 << 20;
  static std::atomic<Clock::time_point> next_sweep;
  if (added_bytes < least_large_bytes && Clock::now() < next_sweep.load()) return;
  next_sweep = Clock::now() + std::chrono::minutes(1);
  sweep_cache(folder);
}

}  // namespace edl
