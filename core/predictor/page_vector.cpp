#include "core/predictor/page_vector.h"

#include <new>

namespace edl {

// Allocates memory straight from the kernel, and asks for huge pages where whole ones fit.
void* map_pages(size_t bytes) {
  constexpr size_t page_bytes = size_t{4} << 10U;
  constexpr size_t huge_page_bytes = size_t{2} << 20U;
  bytes = (bytes + page_bytes - 1) / page_bytes * page_bytes;
  const size_t huge_bytes = bytes / huge_page_bytes * huge_page_bytes;
  const size_t slack = huge_bytes > 0 ? huge_page_bytes : 0;  // Room to align to a huge page.
  void* const mapped =
      ::mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();

  void* start = mapped;
  if (slack > 0) {
    size_t room = bytes + slack;
    std::align(huge_page_bytes, bytes, start, room);
    if (start != mapped) ::munmap(mapped, bytes + slack - room);
    ::munmap(static_cast<char*>(start) + bytes, room - bytes);
    ::madvise(start, huge_bytes, MADV_HUGEPAGE);
  }
  // The tail gets small pages: a huge page there would be shared with the neighbouring mapping, and
  // stay resident after this memory is unmapped.
  ::madvise(static_cast<char*>(start) + huge_bytes, bytes - huge_bytes, MADV_NOHUGEPAGE);
  return start;
}

}  // namespace edl
