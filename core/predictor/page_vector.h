// Vectors whose memory goes back to the system when they are destroyed. The heap would keep the
// holes that one version's rows leave, and a process that swaps models for months would grow.
#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <vector>

#include <sys/mman.h>

namespace edl {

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
    void* pages = ::mmap(nullptr, count * sizeof(T), PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    // A huge page would make reserved room resident, and outlive a neighbour's release.
    ::madvise(pages, count * sizeof(T), MADV_NOHUGEPAGE);
    return static_cast<T*>(pages);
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

/// A large vector's reserved room takes no memory until it is filled.
template <typename T>
using PageVector = std::vector<T, PageAllocator<T>>;

}  // namespace edl
