#include "core/base/huge_pages.h"

#include <algorithm>

#include <sys/mman.h>

namespace edl {
namespace {

constexpr size_t huge_page_bytes = size_t{2} << 20U;
constexpr size_t largest_chunk_bytes = 16 * huge_page_bytes;

}  // namespace

Blob allocate_huge_pages(size_t bytes) {
  if (bytes < huge_page_bytes) return HeapAllocator().allocate(bytes);

  constexpr std::align_val_t alignment{huge_page_bytes};
  auto* data = static_cast<std::byte*>(::operator new(bytes, alignment));
  ::madvise(data, bytes, MADV_HUGEPAGE);  // Only a hint: a failure costs nothing but speed.
  return {{data, [](std::byte* block) { ::operator delete(block, alignment); }}, bytes};
}

// A bump allocator: small blobs share a chunk of huge pages.
Blob HugePagePacker::allocate(size_t bytes) {
  const size_t padded = (bytes + blob_alignment - 1) / blob_alignment * blob_alignment;
  const std::scoped_lock lock(mutex_);
  if (padded > chunk_.size() - used_bytes_) {
    const size_t doubled = std::clamp(2 * chunk_.size(), huge_page_bytes, largest_chunk_bytes);
    chunk_ = allocate_huge_pages(std::max(padded, doubled));
    used_bytes_ = 0;
  }
  used_bytes_ += padded;
  return chunk_.slice(used_bytes_ - padded, bytes);
}

}  // namespace edl
