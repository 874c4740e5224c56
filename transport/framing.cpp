// Splits a message into the parts of a ZeroMQ multipart message, and joins them again. The header
// comes first and then each frame (a blob of data), all cut into chunks of at most `chunk_bytes`.
// A part shorter than `chunk_bytes`, possibly empty, marks the end of the header.
#include "transport/framing.h"

#include <algorithm>

namespace edl {

Parts to_parts(Message message) {
  Parts parts;
  for (const Blob& frame : message.frames) {
    message.header.add_frames()->set_size(frame.size());
    for (size_t offset = 0; offset < frame.size(); offset += chunk_bytes) {
      parts.chunks.push_back(frame.slice(offset, std::min(chunk_bytes, frame.size() - offset)));
    }
  }
  const std::string header = message.header.SerializeAsString();
  for (size_t offset = 0; offset <= header.size(); offset += chunk_bytes) {
    parts.header.push_back(header.substr(offset, chunk_bytes));
  }
  return parts;
}

std::optional<Message> from_parts(std::span<const std::string_view> parts, Allocator& allocator) {
  std::string header;
  for (bool more = true; more; parts = parts.subspan(1)) {
    if (parts.empty()) return std::nullopt;
    header += parts[0];
    more = parts[0].size() == chunk_bytes;
  }
  Message message;
  if (!message.header.ParseFromString(header)) return std::nullopt;
  for (const wire::Frame& frame : message.header.frames()) {
    size_t count = 0;
    size_t bytes = 0;
    while (bytes < frame.size() && count < parts.size()) bytes += parts[count++].size();
    if (bytes != frame.size()) return std::nullopt;

    char* next = message.frames.emplace_back(allocator.allocate(bytes)).as<char>().data();
    // `std::ranges::copy` is avoided because GCC 12 makes it copy a byte at a time.
    for (const std::string_view chunk : parts.first(count)) next += chunk.copy(next, chunk.size());
    parts = parts.subspan(count);
  }
  if (!parts.empty()) return std::nullopt;
  message.header.clear_frames();
  return message;
}

}  // namespace edl
