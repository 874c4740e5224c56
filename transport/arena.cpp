// Allocates blobs in shared memory, where other processes of this host can read them in place. It
// falls back to the heap when the shared memory is full or unavailable.
#include "transport/arena.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

namespace edl {
namespace {

/// Rounds up to one of four sizes per doubling, so that blobs of varying sizes share buffers.
size_t size_class(size_t bytes) {
  const size_t step = std::max(blob_alignment, std::bit_floor(bytes) / 4);
  return (bytes + step - 1) / step * step;
}

}  // namespace

struct Arena::Pool {
  std::shared_ptr<Mapping> mapping;
  std::mutex mutex;
  size_t used = 0;
  std::map<size_t, std::vector<std::byte*>> spare;  // Freed buffers, by size class.

  std::byte* take(size_t size) {
    const std::scoped_lock lock(mutex);
    if (std::vector<std::byte*>& buffers = spare[size]; !buffers.empty()) {
      std::byte* buffer = buffers.back();
      buffers.pop_back();
      return buffer;
    }
    if (!mapping || size > mapping->bytes().size() - used) return nullptr;
    return &mapping->bytes()[std::exchange(used, used + size)];
  }

  void give_back(std::byte* buffer, size_t size) {
    const std::scoped_lock lock(mutex);
    spare[size].push_back(buffer);
  }
};

Arena::Arena(size_t capacity) : pool_(std::make_shared<Pool>()) {
  if (capacity > 0) pool_->mapping = Mapping::create("edl-arena", capacity);
}

Blob Arena::allocate(size_t bytes) {
  if (bytes == 0) return {};
  const size_t size = size_class(bytes);
  std::byte* buffer = pool_->take(size);
  if (buffer == nullptr) return heap_.allocate(bytes);
  return {{buffer, [pool = pool_, size](std::byte* freed) { pool->give_back(freed, size); }},
          bytes};
}

const Mapping* Arena::mapping() const { return pool_->mapping.get(); }

std::optional<size_t> Arena::offset_of(const Blob& blob) const {
  if (!pool_->mapping) return std::nullopt;
  const std::span<std::byte> all = pool_->mapping->bytes();
  const std::less<> before;
  if (before(blob.data(), all.data()) || !before(blob.data(), all.data() + all.size())) {
    return std::nullopt;
  }
  return blob.data() - all.data();
}

}  // namespace edl
