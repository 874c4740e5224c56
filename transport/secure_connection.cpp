// A non-blocking connection that begins with a TLS 1.3 handshake. The bytes that follow are TLS
// records or, if encryption is off, plain. "Record" in this file always means a TLS record.
// A buffer's `held()` bytes run from `first` to `end`, and its `room()` is the free space after.
#include "transport/secure_connection.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

namespace edl {
namespace {

using RecordType = RecordCipher::ContentType;

/// A buffer holds eight records and a KeyUpdate message. That is large enough to need few system
/// calls, and small enough for a core's own cache.
constexpr size_t connection_buffer_bytes = (8 * RecordCipher::max_record_bytes) + 64;
/// Unencrypted reads and writes of at least this size bypass the buffers. Smaller ones are
/// buffered, so that several share a system call.
constexpr size_t least_direct_bytes = size_t{32} << 10U;

/// TLS's KeyUpdate message, which says that the sender's next record is under its next key.
constexpr std::array<std::byte, 5> key_update(bool asks_peer_to_update) {
  return {std::byte{24}, std::byte{0}, std::byte{0}, std::byte{1},
          asks_peer_to_update ? std::byte{1} : std::byte{0}};
}
constexpr size_t key_update_record_bytes = key_update(false).size() + RecordCipher::overhead_bytes;

size_t copy_what_fits(std::span<const std::byte> from, std::span<std::byte> to) {
  const size_t count = std::min(from.size(), to.size());
  std::copy_n(from.data(), count, to.data());
  return count;
}

}  // namespace

SecureConnection::SecureConnection(const TlsContext& context, Descriptor socket, Side side)
    : context_(context),
      socket_(std::move(socket)),
      handshake_(std::in_place, context, socket_.get(), side),
      outgoing_{.storage = HeapAllocator().allocate(connection_buffer_bytes)},
      incoming_{.storage = HeapAllocator().allocate(connection_buffer_bytes)} {}

bool SecureConnection::shake_hands() {
  if (!handshake_ || has_ended_) return !handshake_;
  const TlsHandshake::State state = handshake_->advance();
  outgoing_.end += handshake_->take_output(outgoing_.room());
  flush();
  has_ended_ |= state == TlsHandshake::State::failed;
  if (state != TlsHandshake::State::complete) return false;
  if (context_.encrypts()) {
    sealer_.emplace(handshake_->own_secret());   // Encrypts.
    opener_.emplace(handshake_->peer_secret());  // Decrypts.
  }
  handshake_.reset();
  return true;
}

size_t SecureConnection::read(std::span<std::byte> bytes) {
  EDL_ASSERT(!handshake_);
  return context_.encrypts() ? read_records(bytes) : read_plain(bytes);
}

size_t SecureConnection::write(std::span<const std::byte> bytes) {
  EDL_ASSERT(!handshake_);
  return context_.encrypts() ? write_record(bytes) : write_plain(bytes);
}

size_t SecureConnection::read_plain(std::span<std::byte> bytes) {
  if (incoming_.held().empty()) {
    if (bytes.size() >= least_direct_bytes)
      return bytes_transferred(::recv(socket_.get(), bytes.data(), bytes.size(), 0));
    // Buffered bytes are copied twice, so only a small amount is read into the buffer.
    if (!fill_buffer(least_direct_bytes)) return 0;
  }
  const size_t count = copy_what_fits(incoming_.held(), bytes);
  incoming_.first += count;
  return count;
}

size_t SecureConnection::write_plain(std::span<const std::byte> bytes) {
  if (bytes.size() >= least_direct_bytes) {
    if (!send_buffered(MSG_MORE)) return 0;
    return send_some(bytes, /*flags=*/0);
  }
  if (outgoing_.room().empty() && !send_buffered(MSG_MORE)) return 0;
  const size_t count = copy_what_fits(bytes, outgoing_.room());
  outgoing_.end += count;
  return count;
}

size_t SecureConnection::write_record(std::span<const std::byte> bytes) {
  const std::span content = bytes.first(std::min(bytes.size(), RecordCipher::max_content_bytes));
  const size_t needed = key_update_record_bytes + content.size() + RecordCipher::overhead_bytes;
  if (outgoing_.room().size() < needed && !send_buffered(MSG_MORE)) return 0;
  if (std::exchange(peer_wants_new_key_, false) ||
      sealer_->records_under_key() >= context_.records_per_key()) {
    outgoing_.end += sealer_->seal(RecordType::handshake, key_update(false), outgoing_.room());
    sealer_->change_key();
  }
  outgoing_.end += sealer_->seal(RecordType::application_data, content, outgoing_.room());
  return content.size();
}

size_t SecureConnection::read_records(std::span<std::byte> bytes) {
  // `unread_` is the rest of a decrypted record that was too long for the caller's `bytes`.
  while (unread_.empty()) {
    const std::span<std::byte> record = next_record();
    if (record.empty()) return 0;
    if (record.size() - RecordCipher::overhead_bytes > bytes.size()) {
      unread_ = open_record(record, record.subspan(RecordCipher::header_bytes));
    } else if (const size_t count = open_record(record, bytes).size(); count > 0) {
      return count;
    }
  }
  const size_t count = copy_what_fits(unread_, bytes);
  unread_ = unread_.subspan(count);
  return count;
}

std::span<std::byte> SecureConnection::next_record() {
  while (!refuses_records_) {  // Set for good by a malformed record.
    const std::span<std::byte> held = incoming_.held();
    if (held.size() >= RecordCipher::header_bytes) {
      const std::optional<size_t> size =
          RecordCipher::record_size(held.first<RecordCipher::header_bytes>());
      if (!size) break;
      if (*size <= held.size()) {
        incoming_.first += *size;
        return held.first(*size);
      }
    }
    if (!fill_buffer(connection_buffer_bytes)) return {};
  }
  has_ended_ = refuses_records_ = true;
  return {};
}

std::span<std::byte> SecureConnection::open_record(std::span<const std::byte> record,
                                                   std::span<std::byte> room) {
  const std::optional<RecordCipher::Content> opened = opener_->open(record, room);
  const std::span<std::byte> content = room.first(opened ? opened->size : 0);
  if (opened && opened->type == RecordType::application_data) return content;

  const bool wants_new_key = std::ranges::equal(content, key_update(true));
  if (opened && opened->type == RecordType::handshake &&
      (wants_new_key || std::ranges::equal(content, key_update(false)))) {
    opener_->change_key();
    peer_wants_new_key_ |= wants_new_key;
  } else {
    has_ended_ = refuses_records_ = true;
  }
  return {};
}

// The number of bytes that the peer's host has acknowledged.
uint64_t SecureConnection::delivered_position() const {
  int unacknowledged = 0;
  if (::ioctl(socket_.get(), SIOCOUTQ, &unacknowledged) != 0) return sent_bytes_;
  return sent_bytes_ - std::min<uint64_t>(sent_bytes_, unacknowledged);
}

size_t SecureConnection::send_some(std::span<const std::byte> bytes, int flags) {
  const size_t count =
      bytes_transferred(::send(socket_.get(), bytes.data(), bytes.size(), flags | MSG_NOSIGNAL));
  sent_bytes_ += count;
  return count;
}

bool SecureConnection::send_buffered(int flags) {
  for (std::span<std::byte> held; !(held = outgoing_.held()).empty();) {
    const size_t sent = send_some(held, flags);
    if (sent == 0) return false;
    outgoing_.first += sent;
  }
  outgoing_.first = outgoing_.end = 0;
  return true;
}

// The buffer holds less than one record on entry, so moving its bytes to the front makes room.
bool SecureConnection::fill_buffer(size_t most_bytes) {
  const std::span<std::byte> held = incoming_.held();
  if (incoming_.first > 0) std::memmove(incoming_.storage.data(), held.data(), held.size());
  incoming_.first = 0;
  incoming_.end = held.size();
  const std::span<std::byte> room = incoming_.room();
  const size_t count =
      bytes_transferred(::recv(socket_.get(), room.data(), std::min(room.size(), most_bytes), 0));
  incoming_.end += count;
  return count > 0;
}

size_t SecureConnection::bytes_transferred(ssize_t result) {
  if (result > 0) return result;
  has_ended_ |= result == 0 || errno != EAGAIN;
  return 0;
}

}  // namespace edl
