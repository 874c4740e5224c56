// A message in a stream of bytes is the size of its header in 4 bytes, the header, and then its
// frames (blobs of data), whose sizes the header lists.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/protocol/message.h"

namespace edl {

/// The message as blobs to send in order. No blob is empty, and the frames are not copied.
std::vector<Blob> to_stream_pieces(Message message);

/// Reassembles messages from a stream. The caller reads the stream straight into their frames.
class MessageAssembler {
 public:
  explicit MessageAssembler(Allocator& allocator) : allocator_(allocator) {}
  MessageAssembler(const MessageAssembler&) = delete;
  MessageAssembler& operator=(const MessageAssembler&) = delete;

  /// The buffer for the stream's next bytes. Once a message is malformed, it is empty for good.
  [[nodiscard]] std::span<std::byte> room() const { return room_; }
  /// Call after writing `bytes` bytes to `room()`. Returns the message that they complete, if any.
  std::optional<Message> commit_bytes(size_t bytes);

 private:
  enum class Stage : uint8_t { header_size, header, frames };

  bool parse_header();

  Allocator& allocator_;
  Stage stage_ = Stage::header_size;
  uint32_t header_size_ = 0;
  Blob header_;
  Message message_;
  std::span<std::byte> room_ = std::as_writable_bytes(std::span(&header_size_, 1));
};

}  // namespace edl
