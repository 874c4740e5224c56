// A connection between two holders of a run's secret. It begins with a TLS 1.3 handshake. The bytes
// that follow are TLS records under AES-GCM or, without `encrypt`, plain.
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

  /// Goes on with the handshake, and returns whether it is complete. Only then may bytes pass.
  bool shake_hands();
  /// Both return the number of bytes. `read` may overwrite the rest of its span too.
  size_t read(std::span<std::byte> bytes);
  size_t write(std::span<const std::byte> bytes);
  /// Sends what `write` has buffered.
  void flush() { send_buffered(/*flags=*/0); }

  /// Positions in the stream to the peer: the end of all that was written, and of what the peer's
  /// host has acknowledged. The second takes a system call.
  [[nodiscard]] uint64_t written_position() const { return sent_bytes_ + outgoing_.held().size(); }
  [[nodiscard]] uint64_t delivered_position() const;

  /// The peer has left, lacks the secret, or sent a record that was changed on its way.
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
  /// Returns the part of `room` that the record's data has filled.
  std::span<std::byte> open_record(std::span<const std::byte> record, std::span<std::byte> room);

  size_t send_some(std::span<const std::byte> bytes, int flags);
  /// Sends from the outgoing buffer, and returns whether that is now empty.
  bool send_buffered(int flags);
  /// Receives up to so many bytes into the incoming buffer, and returns whether any came.
  bool fill_buffer(size_t most_bytes);
  /// Reads the result of `send` or `recv`, and ends the connection on a failure.
  size_t bytes_transferred(ssize_t result);

  const TlsContext& context_;
  Descriptor socket_;
  std::optional<TlsHandshake> handshake_;  // Until it is complete.
  std::optional<RecordCipher> sealer_;     // This and `opener_` are set while bytes are encrypted.
  std::optional<RecordCipher> opener_;
  Buffer outgoing_;
  Buffer incoming_;
  std::span<std::byte> unread_;  // What is left of a record that was decrypted within `incoming_`.
  uint64_t sent_bytes_ = 0;      // All that the socket has taken.
  bool peer_wants_new_key_ = false;
  bool refuses_records_ = false;  // One was malformed, so nothing after it counts.
  bool has_ended_ = false;
};

}  // namespace edl
