#include "core/tensor/scratch.h"

#include <sys/mman.h>

namespace edl {

Blob allocate_floats(int64_t count) {
  constexpr size_t huge_page = size_t{2} << 20U;
  const size_t bytes = count * sizeof(float);
  if (bytes < huge_page) return HeapAllocator().allocate(bytes);

  constexpr std::align_val_t alignment{huge_page};
  auto* data = static_cast<std::byte*>(::operator new(bytes, alignment));
  madvise(data, bytes, MADV_HUGEPAGE);  // Only a hint: a failure costs nothing but speed.
  return {{data, [](std::byte* block) { ::operator delete(block, alignment); }}, bytes};
}

Floats Scratch::take(int64_t count) {
  if (taken_ == blocks_.size()) blocks_.emplace_back();
  Blob& block = blocks_[taken_++];
  if (std::ssize(block.as<float>()) < count) block = allocate_floats(count);
  return block.as<float>().first(count);
}

}  // namespace edl
