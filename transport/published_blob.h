#pragma once

#include <optional>

#include "transport/arena.h"
#include "transport/shared_pull.pb.h"

namespace edl {

/// A blob (an immutable byte buffer) that this user's other processes on this host may copy out of
/// its owner's shared-memory arena. Neither owner nor reader waits: the owner keeps a stamp (a
/// random number) in the arena and clears it before it frees the blob, and a reader checks that the
/// stamp is still there after it has copied.
class PublishedBlob {
 public:
  PublishedBlob(Arena& arena, Blob blob);
  ~PublishedBlob();
  PublishedBlob(const PublishedBlob&) = delete;
  PublishedBlob& operator=(const PublishedBlob&) = delete;

  /// Where a reader finds the blob. Unset if the blob or its stamp lies outside the arena.
  [[nodiscard]] const std::optional<wire::BlobPlace>& place() const { return place_; }

 private:
  Blob blob_;
  Blob stamp_;
  std::optional<wire::BlobPlace> place_;
};

/// Copies another process's published blob, even while that process is suspended. Returns nothing
/// if the owner has exited or freed the blob, or if the operating system denies access.
std::optional<Blob> copy_published(const wire::BlobPlace& place, Allocator& allocator);

}  // namespace edl
