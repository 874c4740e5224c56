// Memory in pages of 2 MB. In small pages, scattered accesses wait mostly for the translation of
// their addresses.
#pragma once

#include <cstddef>
#include <mutex>

#include "core/base/blob.h"

namespace edl {

/// Uninitialised memory, which asks for huge pages if it fills one.
Blob allocate_huge_pages(size_t bytes);

/// Packs blobs into shared chunks of huge pages. A chunk is freed only with the last of its blobs,
/// so this suits blobs that all last equally long.
class HugePagePacker final : public Allocator {
 public:
  [[nodiscard]] Blob allocate(size_t bytes) override;

 private:
  std::mutex mutex_;
  Blob chunk_;
  size_t used_bytes_ = 0;  // Of `chunk_`.
};

}  // namespace edl
