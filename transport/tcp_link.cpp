// Sends and receives one peer's messages over TLS, without blocking. A link outlives its
// connections: `current_` is the present one. The dialling side begins with a `greeting` that has
// its name. A request that is sent again for lack of an answer keeps its `request_id`; a message
// whose id is 0 never counts as such a repeat. `waiting_` is the queue to send.
#include "transport/tcp_link.h"

#include <algorithm>
#include <utility>

namespace edl {
namespace {

/// One call reads or writes about this much at most, so that a large tensor on one link does not
/// hold up the heartbeats on another.
constexpr size_t bytes_per_turn = size_t{1} << 20U;
/// How many of the last requests written are kept, so that `add` can drop a repeat of one that is
/// still in flight. A peer has only a few requests open at a time.
constexpr size_t remembered_requests = 16;

}  // namespace

void TcpLink::attach(const TlsContext& context, Descriptor socket, Allocator& allocator,
                     std::optional<OutgoingMessage> greeting) {
  const auto side = greeting ? SecureConnection::Side::caller : SecureConnection::Side::listener;
  current_.emplace(context, std::move(socket), side, allocator).greeting = std::move(greeting);
}

bool TcpLink::has_ended() const {
  // After a malformed message, the assembler offers no room for more bytes.
  return current_ && (current_->connection.has_ended() || current_->assembler.room().empty());
}

void TcpLink::add(OutgoingMessage message) {
  if (waiting_.size() < max_waiting_messages && !is_under_way(message.request_id))
    waiting_.push_back(std::move(message));
}

bool TcpLink::is_under_way(uint64_t request) const {
  return current_ &&
         std::ranges::any_of(current_->latest_requests, [&](const WrittenRequest& sent) {
           return sent.request == request && sent.end > current_->connection.delivered_position();
         });
}

void TcpLink::finish_message(Attachment& current) {
  if (std::exchange(current.greeting, std::nullopt)) return;
  if (const uint64_t request = waiting_.front().request_id; request != 0) {
    current.latest_requests.push_back({request, current.connection.written_position()});
    if (current.latest_requests.size() > remembered_requests) current.latest_requests.pop_front();
  }
  waiting_.pop_front();
}

bool TcpLink::write_some() {
  if (!current_) return false;
  Attachment& current = *current_;
  current.is_established = current.connection.shake_hands();
  if (!current.is_established) return false;
  size_t written = 0;
  while (written < bytes_per_turn && (current.greeting || !waiting_.empty())) {
    const std::vector<Blob>& pieces =
        current.greeting ? current.greeting->pieces : waiting_.front().pieces;
    const Blob& piece = pieces[current.piece_index];
    const size_t count = current.connection.write(piece.as<std::byte>().subspan(current.offset));
    if (count == 0) return false;
    written += count;
    current.offset += count;
    if (current.offset < piece.size()) continue;
    current.offset = 0;
    if (++current.piece_index < pieces.size()) continue;
    current.piece_index = 0;
    finish_message(current);
  }
  current.connection.flush();
  return written >= bytes_per_turn;
}

bool TcpLink::read_some(std::vector<Message>& arrived) {
  if (!is_established()) return false;
  Attachment& current = *current_;
  for (size_t total = 0; total < bytes_per_turn;) {
    const std::span<std::byte> room = current.assembler.room();
    const size_t count = room.empty() ? 0 : current.connection.read(room);
    if (count == 0) return false;
    total += count;
    if (std::optional<Message> message = current.assembler.commit_bytes(count))
      arrived.push_back(std::move(*message));
  }
  return true;
}

}  // namespace edl
