// Memory in huge pages of 2 MB. With small pages, scattered accesses spend most of their time on
// TLB misses.
#pragma once

#include <cstddef>
#include <mutex>

#include "core/base/blob.h"

namespace edl {

/// Uninitialised memory. Asks the kernel for huge pages if `bytes` is at least one huge page.
Blob allocate_huge_pages(size_t bytes);

/// Packs blobs into shared chunks of huge pages. A chunk is freed only with the last of its blobs,
/// so this suits blobs that all last equally long.
class HugePagePacker final : public Allocator {
 public:
  [[nodiscard]] Blob allocate(size_t bytes) override;

 private:
  std::mutex mutex_;
  Blob chunk_;
  size_t used_bytes_ = 0;  // How much of `chunk_` has been handed out.
};

}  // namespace edl
