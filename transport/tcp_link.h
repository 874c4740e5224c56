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
  std::vector<Blob> pieces;
  std::shared_ptr<const void> held_until_sent;  // Let go too if the message is dropped.
  uint64_t request = 0;  // Unless 0, a later message with this number is a repeat of this one.
};

/// The messages to and from one peer, over one connection after another. No call blocks.
class TcpLink {
 public:
  /// Beyond this many, `add` drops the message.
  static constexpr size_t max_waiting_messages = 1000;

  /// Goes on over a new connection. The side that has dialled it has a `greeting`, and sends that
  /// first. A message that was cut short on the last connection is sent again.
  void attach(const TlsContext& context, Descriptor socket, Allocator& allocator,
              std::optional<OutgoingMessage> greeting);
  void detach() { current_.reset(); }
  [[nodiscard]] bool is_attached() const { return current_.has_value(); }
  [[nodiscard]] bool is_established() const { return current_ && current_->is_established; }
  /// The connection is of no more use.
  [[nodiscard]] bool has_ended() const;

  /// Drops a repeat of a message that is written and has not reached the peer's host. A socket
  /// takes megabytes at once, which a slow link would otherwise carry twice.
  void add(OutgoingMessage message);

  /// Both move a bounded number of bytes. They return true if they stopped at that bound, and false
  /// if they must wait for the socket. `write_some` also goes on with the handshake.
  bool write_some();
  bool read_some(std::vector<Message>& arrived);

 private:
  struct WrittenRequest {
    uint64_t request = 0;
    uint64_t end = 0;  // Its position in the connection's stream.
  };

  struct Attachment {
    Attachment(const TlsContext& context, Descriptor socket, SecureConnection::Side side,
               Allocator& allocator)
        : connection(context, std::move(socket), side), assembler(allocator) {}

    SecureConnection connection;
    MessageAssembler assembler;
    bool is_established = false;
    std::optional<OutgoingMessage> greeting;  // Until it is sent.
    size_t piece = 0;                         // This and `offset` count in the message being sent.
    size_t offset = 0;
    std::deque<WrittenRequest> latest_requests;
  };

  [[nodiscard]] bool is_under_way(uint64_t request) const;
  void finish_message(Attachment& current);

  std::optional<Attachment> current_;
  std::deque<OutgoingMessage> waiting_;
};

}  // namespace edl
