// core/store: imported records in a compact binary form in the data cache (a folder on disk),
// and the order in which they are read. It touches only that folder, and knows nothing that
// is fitted to the data, such as vocabularies.
//
// A store is a data set's records in one file of the cache: the records end to end, the offsets at
// which they end, a checksum for each fixed-size block of the records and offsets, and a trailer.
// Every process maps the file, so a host holds one copy and reads only what it uses.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/descriptor.h"
#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/store/cache.h"
#include "core/store/record.h"

namespace edl {

/// Thrown for a store whose bytes are damaged. A reader may catch it and import the data again.
class DamagedStore : public UserError {
 public:
  using UserError::UserError;
};

class StoreWriter {
 public:
  explicit StoreWriter(const std::string& cache_folder);

  /// `ends` holds the offset in `records` at which each record ends.
  void append(std::string_view records, std::span<const uint64_t> ends);
  /// Adds the finished store to the cache. Returns its name, which is a hash of its records. If any
  /// record is sparse (omits its missing columns), the name starts with `2:`. A checkpoint keeps
  /// the name to detect changed data, and the prefix tells a resumed run not to compare it with a
  /// hash of the same records stored with all their columns.
  std::string publish();

 private:
  void flush_ends();
  void write_with_checksums(std::string_view bytes);
  void end_block();

  std::string folder_;
  CacheFile file_;
  CacheFile ends_;            // The records' end offsets, which `publish` appends to `file_`.
  RecordBytes waiting_ends_;  // End offsets that are not yet written to `ends_`.
  Hasher hasher_;
  bool has_sparse_record_ = false;
  std::string block_;  // The bytes of `file_` that have no checksum yet.
  RecordBytes checksums_;
};

/// Any thread may read a store. A block is checked the first time that a record needs it. If it is
/// damaged, the file leaves the cache and the read throws DamagedStore.
class Store {
 public:
  /// Null when the store is missing, or its size or trailer is wrong.
  static std::unique_ptr<Store> open(const std::string& cache_folder, const std::string& name);

  /// Takes a store out of the cache. A process that has it open can still read it.
  static void remove(const std::string& cache_folder, const std::string& name);

  /// `bytes` is the mapped `file`, which lies at `path`.
  Store(std::string path, Descriptor file, std::string_view bytes)
      : path_(std::move(path)), file_(std::move(file)), bytes_(bytes) {}
  ~Store();

  [[nodiscard]] int64_t records() const { return records_; }
  [[nodiscard]] int64_t bytes() const { return std::ssize(bytes_); }

  [[nodiscard]] RecordCursor record(int64_t number) const;
  /// Sets `records` to a cursor for each record in `numbers`, and prefetches their bytes.
  void find_records(std::span<const int64_t> numbers, std::vector<RecordCursor>& records) const;

 private:
  bool read_trailer(const std::string& name);
  [[nodiscard]] RecordCursor checked_bytes(uint64_t begin, uint64_t end) const;
  void check_block(uint64_t block) const;

  std::string path_;
  Descriptor file_;
  std::string_view bytes_;
  int64_t records_ = 0;
  uint64_t ends_offset_ = 0;       // Where the `records_ + 1` record offsets lie. The first is 0.
  uint64_t checksums_offset_ = 0;  // Where the checksums lie. They cover all earlier bytes.
  mutable std::vector<std::atomic<bool>> is_checked_;  // By block.
};

}  // namespace edl
