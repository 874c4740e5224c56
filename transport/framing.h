// A message on a ZeroMQ socket is a run of parts: the header and then each frame (a blob of data),
// all in chunks, so that a socket can refuse any larger part unread.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/protocol/message.h"

namespace edl {

/// The largest part. A whole frame would be copied into fresh pages, which is three times slower.
inline constexpr size_t chunk_bytes = size_t{1} << 20U;

struct Parts {
  std::vector<std::string> header;  // Only the last piece is shorter than a chunk.
  std::vector<Blob> chunks;
};

Parts to_parts(Message message);

/// Returns nothing for malformed parts. It never allocates more than the parts hold.
std::optional<Message> from_parts(std::span<const std::string_view> parts, Allocator& allocator);

}  // namespace edl
