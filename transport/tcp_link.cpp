#include "transport/tcp_link.h"

#include <utility>

namespace edl {
namespace {

/// A large tensor on one link holds up the heartbeats on another for no more than this.
constexpr size_t bytes_per_turn = size_t{1} << 20U;

}  // namespace

void TcpLink::attach(const TlsContext& context, Descriptor socket, Allocator& allocator,
                     std::optional<OutgoingMessage> greeting) {
  const auto side = greeting ? SecureConnection::Side::caller : SecureConnection::Side::listener;
  current_.emplace(context, std::move(socket), side, allocator).greeting = std::move(greeting);
}

bool TcpLink::has_ended() const {
  return current_ && (current_->connection.has_ended() || current_->assembler.room().empty());
}

void TcpLink::add(OutgoingMessage message) {
  if (waiting_.size() < max_waiting_messages) waiting_.push_back(std::move(message));
}

bool TcpLink::advance(std::vector<Message>& arrived) {
  if (!current_) return false;
  current_->is_established = current_->connection.shake_hands();
  if (!current_->is_established) return false;
  const bool may_write_more = write_some(*current_);
  return read_some(*current_, arrived) || may_write_more;
}

bool TcpLink::write_some(Attachment& current) {
  size_t written = 0;
  while (written < bytes_per_turn && (current.greeting || !waiting_.empty())) {
    const std::vector<Blob>& pieces =
        current.greeting ? current.greeting->pieces : waiting_.front().pieces;
    const Blob& piece = pieces[current.piece];
    const size_t count = current.connection.write(piece.as<std::byte>().subspan(current.offset));
    if (count == 0) return false;
    written += count;
    current.offset += count;
    if (current.offset < piece.size()) continue;
    current.offset = 0;
    if (++current.piece < pieces.size()) continue;
    current.piece = 0;
    if (!std::exchange(current.greeting, std::nullopt)) waiting_.pop_front();
  }
  current.connection.flush();
  return written >= bytes_per_turn;
}

bool TcpLink::read_some(Attachment& current, std::vector<Message>& arrived) {
  for (size_t total = 0; total < bytes_per_turn;) {
    const std::span<std::byte> room = current.assembler.room();
    const size_t count = room.empty() ? 0 : current.connection.read(room);
    if (count == 0) return false;
    total += count;
    if (std::optional<Message> message = current.assembler.fill(count))
      arrived.push_back(std::move(*message));
  }
  return true;
}

}  // namespace edl
