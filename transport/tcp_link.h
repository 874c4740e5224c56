#pragma once

#include <cstddef>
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

  void add(OutgoingMessage message);

  /// Writes and reads a bounded number of bytes, and adds the complete messages to `arrived`.
  /// Returns true if it stopped at that bound, and false if it must wait for the socket.
  bool advance(std::vector<Message>& arrived);

 private:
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
  };

  bool write_some(Attachment& current);
  static bool read_some(Attachment& current, std::vector<Message>& arrived);

  std::optional<Attachment> current_;
  std::deque<OutgoingMessage> waiting_;
};

}  // namespace edl
