// The data cache: a folder that keeps imported records between jobs. Files appear in it whole or
// not at all and never change, so any number of jobs may share it, and any job may be killed. Only
// the user who owns the files may read them.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/descriptor.h"

namespace edl {

/// A file that is being written. It is removed unless it is published.
class CacheFile {
 public:
  /// Creates the folder if needed. Throws a UserError when the folder cannot be written to.
  explicit CacheFile(std::string folder);
  ~CacheFile();

  /// Preallocates room for the next `bytes`, which is quicker than growing the file write by write.
  void reserve(size_t bytes) const;
  void write(std::string_view bytes);
  /// Passes all that was written to `take`, in pieces.
  void read_back(const std::function<void(std::string_view)>& take) const;
  /// Renames the file to `name` without a sync. Readers find any damage by its checksums.
  void publish(const std::string& name);

  [[nodiscard]] int64_t size() const { return size_; }

 private:
  [[noreturn]] void refuse() const;

  std::string folder_;
  std::string path_;
  Descriptor file_;
  int64_t size_ = 0;
};

/// A note is a small text that is cached under `key`. A damaged note reads as absent.
std::optional<std::string> read_cache_note(const std::string& folder, const std::string& key);
void write_cache_note(const std::string& folder, const std::string& key, std::string_view text);

/// Opens a file, marks it as just used, and keeps it from `sweep_cache` while it is open.
Descriptor open_cache_file(const std::string& path);

/// Removes the open `file` from `path`, unless another file has replaced it there.
void discard_cache_file(const std::string& path, const Descriptor& file);

/// Waits until no other process has locked `key`, and locks it until the returned descriptor is
/// closed. The lock only avoids duplicate work, so failing to take it is no error.
Descriptor lock_cache_key(const std::string& folder, const std::string& key);

struct CacheBounds {
  int64_t bytes = 20'000'000'000;
  int64_t idle_seconds = int64_t{30} * 24 * 3600;
  int64_t safe_seconds = 3600;  // Files used this recently stay, even over the size limit.
};

/// Removes the unfinished files of killed jobs, files that have been idle for too long, and then
/// the least recently used files until the cache fits `bounds.bytes`. Idle time is measured up to
/// the latest use of any file in the cache, and not up to the present.
void sweep_cache(const std::string& folder, const CacheBounds& bounds = {});

/// Sweeps after a new file of `added_bytes`. A sweep visits every file, and a job that trains on
/// files as they arrive (`data.follow`) adds thousands of small ones, so after a small file a
/// process sweeps at most once a minute.
void sweep_cache_if_due(const std::string& folder, int64_t added_bytes);

}  // namespace edl
