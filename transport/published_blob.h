#pragma once

#include <optional>

#include "transport/arena.h"
#include "transport/shared_pull.pb.h"

namespace edl {

/// A blob that this user's other processes on this host may copy. Neither side waits for the other:
/// the owner clears a random stamp before it lets the blob go, and a reader checks the stamp after
/// it has copied.
class PublishedBlob {
 public:
  PublishedBlob(Arena& arena, Blob blob);
  ~PublishedBlob();
  PublishedBlob(const PublishedBlob&) = delete;
  PublishedBlob& operator=(const PublishedBlob&) = delete;

  /// Unset if the blob or its stamp lies outside the arena.
  [[nodiscard]] const std::optional<wire::BlobPlace>& place() const { return place_; }

 private:
  Blob blob_;
  Blob stamp_;
  std::optional<wire::BlobPlace> place_;
};

/// Nothing if the owner has ended or let the blob go, or if the system refuses. The owner may be
/// frozen.
std::optional<Blob> copy_published(const wire::BlobPlace& place, Allocator& allocator);

}  // namespace edl
