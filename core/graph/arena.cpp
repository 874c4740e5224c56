// Lays out a graph's buffers (blocks) in one arena. A block is live from kernel call `first` to
// `last`, and blocks that are never live together may share memory.
#include "core/graph/arena.h"

#include <algorithm>
#include <vector>

namespace edl {
namespace {

/// Packing takes quadratic time, so blocks are packed in groups that share no memory.
constexpr size_t blocks_per_group = 4096;

/// Places each block at the lowest offset from `base` on that is free for its whole life. Returns
/// the offset at which the highest block ends.
int64_t pack_group(std::span<ArenaBlock*> blocks, int64_t base) {
  std::vector<ArenaBlock> placed;  // Sorted by offset.
  int64_t top = base;
  for (ArenaBlock* block : blocks) {
    block->offset = base;
    for (const ArenaBlock& other : placed) {
      if (other.last < block->first || block->last < other.first) continue;
      if (block->offset + block->bytes <= other.offset) break;
      block->offset = std::max(block->offset, other.offset + other.bytes);
    }
    placed.insert(std::ranges::upper_bound(placed, block->offset, {}, &ArenaBlock::offset), *block);
    top = std::max(top, block->offset + block->bytes);
  }
  return top;
}

}  // namespace

int64_t pack_blocks(std::span<ArenaBlock*> blocks) {
  std::ranges::stable_sort(blocks, std::greater(), &ArenaBlock::bytes);
  int64_t top = 0;
  for (size_t first = 0; first < blocks.size(); first += blocks_per_group) {
    top = pack_group(blocks.subspan(first, std::min(blocks_per_group, blocks.size() - first)), top);
  }
  return top;
}

}  // namespace edl
