// A connection between two processes that hold a job's pre-shared key. It begins with a TLS 1.3
// handshake. The bytes that follow are TLS records under AES-GCM, or plain if `cluster.encrypt` is
// off. "Record" in this file always means a TLS record.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "core/base/blob.h"
#include "core/base/descriptor.h"
#include "transport/record_cipher.h"
#include "transport/tls_handshake.h"

namespace edl {

/// No call blocks. A call that moves no bytes has either found the socket not ready, or ended the
/// connection.
class SecureConnection {
 public:
  using Side = TlsHandshake::Side;

  SecureConnection(const TlsContext& context, Descriptor socket, Side side);

  /// Continues the handshake, and returns whether it is complete. Only then may data be
  /// transferred.
  bool shake_hands();
  /// `read` and `write` return the number of bytes moved. `read` may overwrite all of its span.
  size_t read(std::span<std::byte> bytes);
  size_t write(std::span<const std::byte> bytes);
  /// Sends what `write` has buffered.
  void flush() { send_buffered(/*flags=*/0); }

  /// Positions in the stream to the peer: the end of all that was written, and of what the peer's
  /// host has acknowledged. `delivered_position` makes a system call.
  [[nodiscard]] uint64_t written_position() const { return sent_bytes_ + outgoing_.held().size(); }
  [[nodiscard]] uint64_t delivered_position() const;

  /// True if the peer has left or lacks the pre-shared key, or a record was altered in transit.
  [[nodiscard]] bool has_ended() const { return has_ended_; }

 private:
  /// Bytes on their way to or from the socket, which lie in [first, end) of the storage.
  struct Buffer {
    Blob storage;
    size_t first = 0;
    size_t end = 0;

    [[nodiscard]] std::span<std::byte> held() const {
      return storage.as<std::byte>().subspan(first, end - first);
    }
    [[nodiscard]] std::span<std::byte> room() const { return storage.as<std::byte>().subspan(end); }
  };

  size_t read_plain(std::span<std::byte> bytes);
  size_t write_plain(std::span<const std::byte> bytes);
  size_t read_records(std::span<std::byte> bytes);
  size_t write_record(std::span<const std::byte> bytes);
  /// Takes a whole record from the incoming buffer. Empty if none has arrived.
  std::span<std::byte> next_record();
  /// Decrypts `record` into `room`, and returns the part of `room` that holds its data.
  std::span<std::byte> open_record(std::span<const std::byte> record, std::span<std::byte> room);

  size_t send_some(std::span<const std::byte> bytes, int flags);
  /// Sends from the outgoing buffer, and returns whether that is now empty.
  bool send_buffered(int flags);
  /// Receives up to `most_bytes` into the incoming buffer, and returns whether any came.
  bool fill_buffer(size_t most_bytes);
  /// Reads the result of `send` or `recv`, and ends the connection on a failure.
  size_t bytes_transferred(ssize_t result);

  const TlsContext& context_;
  Descriptor socket_;
  std::optional<TlsHandshake> handshake_;  // Set until the handshake is complete.
  std::optional<RecordCipher> sealer_;     // Encrypts. Unset if encryption is off.
  std::optional<RecordCipher> opener_;     // Decrypts. Unset if encryption is off.
  Buffer outgoing_;
  Buffer incoming_;
  std::span<std::byte> unread_;  // What is left of a record that was decrypted within `incoming_`.
  uint64_t sent_bytes_ = 0;      // The total that the socket has accepted.
  /// Set when the peer's TLS KeyUpdate message asks this side to change its key too.
  bool peer_wants_new_key_ = false;
  bool refuses_records_ = false;  // Set by a malformed record. Later records are ignored.
  bool has_ended_ = false;
};

}  // namespace edl
