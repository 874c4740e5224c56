// A message travels as a ZeroMQ multipart message: the header and then each frame (a blob of data),
// all cut into parts of at most `chunk_bytes`, so that a socket can refuse any larger part unread.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/protocol/message.h"

namespace edl {

/// The size of the largest part. A large frame sent whole would be copied into fresh memory pages,
/// which is three times slower than sending it in parts of this size.
inline constexpr size_t chunk_bytes = size_t{1} << 20U;

struct Parts {
  std::vector<std::string> header;  // Only the last string is shorter than `chunk_bytes`.
  std::vector<Blob> chunks;         // The parts of all frames, in order.
};

Parts to_parts(Message message);

/// Returns nothing for malformed parts. It never allocates more than the parts hold.
std::optional<Message> from_parts(std::span<const std::string_view> parts, Allocator& allocator);

}  // namespace edl
