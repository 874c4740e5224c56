#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace edl {

/// A block of memory that is live from step `first` to step `last`, both included.
struct ArenaBlock {
  int64_t bytes = 0;
  size_t first = 0;
  size_t last = 0;
  int64_t offset = 0;
};

/// Gives the blocks offsets at which no two that are live together overlap. Returns the arena's
/// size.
int64_t pack_blocks(std::span<ArenaBlock*> blocks);

}  // namespace edl
