// An explicit list of record numbers, such as one side of a train/validation split by time. It is
// kept in a `Store`, a memory-mapped file in the cache, so a long list takes no private memory.
#pragma once

#include <cstdint>
#include <string>

#include "core/store/store.h"

namespace edl {

class RecordListWriter {
 public:
  explicit RecordListWriter(const std::string& cache_folder) : store_(cache_folder) {}

  void add(int64_t number);
  /// Completes the list's store, and returns its name, which is a hash of the numbers.
  std::string publish();

 private:
  void flush();

  StoreWriter store_;
  RecordBytes block_;  // The numbers that are not yet written to `store_`.
};

/// The number at `position` of a list that a RecordListWriter wrote.
int64_t listed_record(const Store& list, int64_t position);

}  // namespace edl
