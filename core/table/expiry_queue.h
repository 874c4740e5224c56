#pragma once

#include <cstdint>
#include <vector>

#include "core/table/slab.h"

namespace edl {

/// Finds the rows of an embedding table that expire because they have long had no update. A version
/// is the number of training steps taken. Updating a row costs nothing here: one pass over all rows
/// lists those that may expire in the coming steps, and each is checked again when its step comes.
class ExpiryQueue {
 public:
  explicit ExpiryQueue(int64_t expire_after_steps) : steps_(expire_after_steps) {}

  /// The rows that last changed `expire_after_steps` or more versions before `version`. Call this
  /// after every step. `slabs` holds the table's rows and the version at which each last changed.
  [[nodiscard]] std::vector<int64_t> take_expired(const SlabList& slabs, int64_t version);

 private:
  void list_candidates(const SlabList& slabs, int64_t version);

  int64_t steps_;  // `expire_after_steps`.
  int64_t first_version_ = 0;
  /// The rows that may expire at each version, from `first_version_` on.
  std::vector<std::vector<uint32_t>> candidates_;
};

}  // namespace edl
