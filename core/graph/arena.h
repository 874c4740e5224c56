// Plans the memory of a network's tensors, which share one allocation: the arena.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace edl {

/// A block of memory that is in use from kernel call number `first` to `last`, both included.
struct ArenaBlock {
  int64_t bytes = 0;
  size_t first = 0;
  size_t last = 0;
  int64_t offset = 0;  // In the arena. Set by `pack_blocks`.
};

/// Sets offsets so that no two blocks in use at once overlap. Returns the arena's size.
int64_t pack_blocks(std::span<ArenaBlock*> blocks);

}  // namespace edl
