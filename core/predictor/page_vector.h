// Vectors whose memory goes back to the system when they are destroyed. The heap would keep the
// holes that an old model's embedding rows leave, so a server that swaps models would keep growing.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include <sys/mman.h>

namespace edl {

/// Maps fresh memory, which `munmap` frees. Every whole 2 MiB of it asks for a huge page, since
/// random lookups in small pages wait mostly for TLB misses.
void* map_pages(size_t bytes);

template <typename T>
struct PageAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming): the standard's name.

  /// Below this size, rounding up to whole pages would waste too much.
  static constexpr size_t least_mapped_bytes = size_t{32} << 10U;

  PageAllocator() = default;
  template <typename Other>
  explicit PageAllocator(const PageAllocator<Other>& /*other*/) {}

  T* allocate(size_t count) {
    if (count * sizeof(T) < least_mapped_bytes) return std::allocator<T>().allocate(count);
    return static_cast<T*>(map_pages(count * sizeof(T)));
  }

  void deallocate(T* values, size_t count) {
    if (count * sizeof(T) < least_mapped_bytes) {
      std::allocator<T>().deallocate(values, count);
    } else {
      ::munmap(values, count * sizeof(T));
    }
  }

  bool operator==(const PageAllocator&) const = default;
};

/// A large vector's reserved room takes no memory until it is filled, beyond the rest of a page.
template <typename T>
using PageVector = std::vector<T, PageAllocator<T>>;

}  // namespace edl
