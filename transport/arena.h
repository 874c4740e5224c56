#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "core/base/blob.h"
#include "transport/mapping.h"

namespace edl {

/// Hands out blobs that other processes of this host can read in place. The buffer freed last is
/// reused first, so that training steps keep using the same few buffers. When the arena is full, or
/// shared memory is unavailable, blobs come from the heap and travel through sockets.
class Arena final : public Allocator {
 public:
  explicit Arena(size_t capacity);

  [[nodiscard]] Blob allocate(size_t bytes) override;

  /// The arena's shared memory, or null if shared memory is unavailable.
  [[nodiscard]] const Mapping* mapping() const;
  [[nodiscard]] std::optional<size_t> offset_of(const Blob& blob) const;

 private:
  struct Pool;

  std::shared_ptr<Pool> pool_;
  HeapAllocator heap_;
};

}  // namespace edl
