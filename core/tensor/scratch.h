#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/base/blob.h"
#include "core/tensor/tensor.h"

namespace edl {

/// Uninitialised, aligned floats. A large block asks for huge pages, as kernels stride through it.
Blob allocate_floats(int64_t count);

/// Uninitialised, aligned memory for one kernel. The same requests after
/// a `release` get the same blocks, so steps after the first allocate nothing.
class Scratch {
 public:
  [[nodiscard]] Floats take(int64_t count);

  /// Returns the most recently taken block to the pool.
  void give_back() { --taken_; }
  void release() { taken_ = 0; }

 private:
  std::vector<Blob> blocks_;
  size_t taken_ = 0;
};

}  // namespace edl
