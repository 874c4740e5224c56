#include "core/tensor/scratch.h"

#include "core/base/huge_pages.h"

namespace edl {

Blob allocate_floats(int64_t count) { return allocate_huge_pages(count * sizeof(float)); }

// Lends temporary memory from a pool of reused blocks, of which the first `taken_` are in use.
Floats Scratch::take(int64_t count) {
  if (taken_ == blocks_.size()) blocks_.emplace_back();
  Blob& block = blocks_[taken_++];
  if (std::ssize(block.as<float>()) < count) block = allocate_floats(count);
  return block.as<float>().first(count);
}

}  // namespace edl
