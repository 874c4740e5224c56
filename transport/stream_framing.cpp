// On a stream, a message is its header's size in 4 bytes, the header, and then its frames (blobs of
// data), whose sizes the header lists.
#include "transport/stream_framing.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include <unistd.h>

namespace edl {
namespace {

constexpr uint32_t max_header_bytes = INT32_MAX;  // The limit of Protocol Buffers.

/// A buffer is allocated before its bytes arrive, so a declared size beyond this machine's memory
/// is treated as malformed.
bool fits_in_memory(uint64_t bytes) {
  static const uint64_t memory_bytes = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
  return bytes <= memory_bytes;
}

}  // namespace

std::vector<Blob> to_stream_pieces(Message message) {
  for (const Blob& frame : message.frames) message.header.add_frames()->set_size(frame.size());
  const auto size = static_cast<uint32_t>(message.header.ByteSizeLong());
  const Blob prefix = HeapAllocator().allocate(sizeof size + size);
  std::memcpy(prefix.data(), &size, sizeof size);
  message.header.SerializeWithCachedSizesToArray(prefix.as<uint8_t>().data() + sizeof size);

  std::vector<Blob> pieces = std::move(message.frames);
  std::erase_if(pieces, [](const Blob& frame) { return frame.empty(); });
  pieces.insert(pieces.begin(), prefix);
  return pieces;
}

// The caller has read `bytes` bytes into `room_`, the unfilled rest of the current buffer. A
// malformed message leaves `room_` empty.
std::optional<Message> MessageAssembler::commit_bytes(size_t bytes) {
  room_ = room_.subspan(bytes);
  while (room_.empty()) {
    if (stage_ == Stage::header_size) {
      if (header_size_ > max_header_bytes || !fits_in_memory(header_size_)) return std::nullopt;
      header_ = HeapAllocator().allocate(header_size_);
      room_ = header_.as<std::byte>();
      stage_ = Stage::header;
    } else if (stage_ == Stage::header) {
      if (!parse_header()) return std::nullopt;
      stage_ = Stage::frames;
    } else if (const int next = static_cast<int>(message_.frames.size());
               next < message_.header.frames_size()) {
      const size_t size = message_.header.frames(next).size();
      room_ = message_.frames.emplace_back(allocator_.allocate(size)).as<std::byte>();
    } else {
      stage_ = Stage::header_size;
      room_ = std::as_writable_bytes(std::span(&header_size_, 1));
      header_ = {};
      message_.header.clear_frames();
      return std::exchange(message_, {});
    }
  }
  return std::nullopt;
}

bool MessageAssembler::parse_header() {
  return message_.header.ParseFromArray(header_.data(), static_cast<int>(header_size_)) &&
         std::ranges::all_of(message_.header.frames(), fits_in_memory, &wire::Frame::size);
}

}  // namespace edl
