#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/base/blob.h"
#include "core/tensor/tensor.h"

namespace edl {

/// Allocates uninitialised, aligned floats. A large allocation asks for huge pages, because kernels
/// stride through it.
Blob allocate_floats(int64_t count);

/// A pool of uninitialised, aligned temporary memory for one kernel at a time. Repeating the same
/// `take` calls after a `release` gives the same blocks, so steps after the first allocate nothing.
class Scratch {
 public:
  [[nodiscard]] Floats take(int64_t count);

  /// Returns the most recently taken block to the pool.
  void give_back() { --taken_; }
  /// Returns all blocks to the pool, without freeing them.
  void release() { taken_ = 0; }

 private:
  std::vector<Blob> blocks_;
  size_t taken_ = 0;
};

}  // namespace edl
