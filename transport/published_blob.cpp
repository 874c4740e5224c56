// Lets other processes on this host copy a blob (a byte buffer) out of its owner's shared-memory
// arena without locking. The owner clears a random, non-zero stamp before it frees the blob, so a
// copy is valid if the stamp is still there afterwards. In a BlobPlace, `arena` is the file
// descriptor that the shared memory has in the process `pid`.
#include "transport/published_blob.h"

#include <atomic>
#include <cerrno>
#include <utility>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "transport/random_number.h"

namespace edl {
namespace {

void write_stamp(const Blob& stamp, uint64_t value) {
  std::atomic_ref(stamp.as<uint64_t>()[0]).store(value);
}

bool read_all_at(const Descriptor& file, uint64_t offset, std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        ::pread(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    offset += count;
    bytes = bytes.subspan(count);
  }
  return true;
}

bool has_stamp(const Descriptor& arena, const wire::BlobPlace& place) {
  uint64_t stamp = 0;
  return read_all_at(arena, place.stamp_offset(), std::as_writable_bytes(std::span(&stamp, 1))) &&
         stamp != 0 && stamp == place.stamp();
}

}  // namespace

PublishedBlob::PublishedBlob(Arena& arena, Blob blob)
    : blob_(std::move(blob)), stamp_(arena.allocate(sizeof(uint64_t))) {
  const std::optional<size_t> offset = arena.offset_of(blob_);
  const std::optional<size_t> stamp_offset = arena.offset_of(stamp_);
  if (!offset || !stamp_offset) return;
  wire::BlobPlace& place = place_.emplace();
  place.set_pid(::getpid());
  place.set_arena(arena.mapping()->descriptor());
  place.set_offset(*offset);
  place.set_size(blob_.size());
  place.set_stamp_offset(*stamp_offset);
  place.set_stamp(random_number() | 1U);
  write_stamp(stamp_, place.stamp());
}

PublishedBlob::~PublishedBlob() { write_stamp(stamp_, 0); }

// The arena is read with `pread`, since a mapping would keep a dead owner's memory alive.
std::optional<Blob> copy_published(const wire::BlobPlace& place, Allocator& allocator) {
  const Descriptor arena = open_descriptor_of(place.pid(), place.arena(), O_RDONLY);
  struct stat status{};
  const bool is_shared_memory =
      arena && ::fcntl(arena.get(), F_GET_SEALS) >= 0 && ::fstat(arena.get(), &status) == 0;
  if (!is_shared_memory || std::cmp_greater(place.size(), status.st_size) ||
      !has_stamp(arena, place)) {
    return std::nullopt;
  }
  Blob copy = allocator.allocate(place.size());
  if (!read_all_at(arena, place.offset(), copy.as<std::byte>()) || !has_stamp(arena, place))
    return std::nullopt;
  return copy;
}

}  // namespace edl
