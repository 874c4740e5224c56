#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "transport/secure_connection.h"
#include "transport/stream_framing.h"

namespace edl {

/// A message that waits to be sent.
struct OutgoingMessage {
  std::vector<Blob> pieces;                     // Its bytes, to be written in order.
  std::shared_ptr<const void> held_until_sent;  // Released when the message is sent or dropped.
  uint64_t request_id = 0;  // Unless 0, a later message with this number is a repeat of this one.
};

/// The messages to and from one peer, over one connection after another. No call blocks.
class TcpLink {
 public:
  /// When this many messages wait to be sent, `add` drops any further message.
  static constexpr size_t max_waiting_messages = 1000;

  /// Switches to a new connection. Only the side that opened it passes a `greeting`: a message that
  /// introduces it, and is sent first. A message cut short on the last connection is sent again.
  void attach(const TlsContext& context, Descriptor socket, Allocator& allocator,
              std::optional<OutgoingMessage> greeting);
  void detach() { current_.reset(); }
  [[nodiscard]] bool is_attached() const { return current_.has_value(); }
  [[nodiscard]] bool is_established() const { return current_ && current_->is_established; }
  /// Whether the connection has closed, failed or delivered a malformed message.
  [[nodiscard]] bool has_ended() const;

  /// Queues `message`, unless it repeats one that was written to the socket and has not yet reached
  /// the peer's host. A socket buffers megabytes, which a slow link would otherwise carry twice.
  void add(OutgoingMessage message);

  /// Both move a bounded number of bytes. They return true if they stopped at that bound, and false
  /// if they must wait for the socket. `write_some` also advances the TLS handshake.
  bool write_some();
  bool read_some(std::vector<Message>& arrived);

 private:
  struct WrittenRequest {
    uint64_t request = 0;
    uint64_t end = 0;  // Where the message ends in the connection's byte stream.
  };

  /// The state of one connection.
  struct Attachment {
    Attachment(const TlsContext& context, Descriptor socket, SecureConnection::Side side,
               Allocator& allocator)
        : connection(context, std::move(socket), side), assembler(allocator) {}

    SecureConnection connection;
    MessageAssembler assembler;
    bool is_established = false;              // Whether the TLS handshake has finished.
    std::optional<OutgoingMessage> greeting;  // Until it is sent.
    size_t piece_index = 0;                   // The current message's piece that is being sent.
    size_t offset = 0;                        // The bytes of that piece that are already written.
    /// The last few messages written that have a `request_id`, kept to recognise their repeats.
    std::deque<WrittenRequest> latest_requests;
  };

  /// Whether the request was written to the socket and has not yet reached the peer's host.
  [[nodiscard]] bool is_under_way(uint64_t request) const;
  /// Called once the greeting, or else the first waiting message, has been written in full.
  void finish_message(Attachment& current);

  std::optional<Attachment> current_;
  std::deque<OutgoingMessage> waiting_;
};

}  // namespace edl
