// A list of record numbers that no formula gives, such as those of a split by time. It is kept as a
// store of its own, so it takes no private memory however long it is.
#pragma once

#include <cstdint>
#include <string>

#include "core/store/store.h"

namespace edl {

class RecordListWriter {
 public:
  explicit RecordListWriter(const std::string& cache_folder) : store_(cache_folder) {}

  void add(int64_t number);
  /// Returns the name of the list's store, which is a hash of the numbers.
  std::string publish();

 private:
  void flush();

  StoreWriter store_;
  RecordBytes block_;
};

/// The number at `position` of a list that a RecordListWriter wrote.
int64_t listed_record(const Store& list, int64_t position);

}  // namespace edl
