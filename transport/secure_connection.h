// A connection between two holders of a run's secret. Both prove that they have it in a TLS 1.3
// handshake with a pre-shared key (RFC 8446, `psk_dhe_ke`), which does not send the secret. The
// bytes that follow are TLS records under AES-GCM or, without `encrypt`, plain.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "core/base/descriptor.h"
#include "core/protocol/message.h"

struct bio_st;
struct ssl_ctx_st;
struct ssl_st;

namespace edl {

/// What the connections of one thread share. It must outlive them.
class TlsContext {
 public:
  /// RFC 8446 allows AES-GCM about 2^24.5 records under one key.
  static constexpr int64_t usual_records_per_key = int64_t{1} << 22U;

  explicit TlsContext(wire::LinkKeys keys, int64_t records_per_key = usual_records_per_key);
  TlsContext(const TlsContext&) = delete;
  TlsContext& operator=(const TlsContext&) = delete;

 private:
  friend class SecureConnection;

  wire::LinkKeys keys_;
  int64_t records_per_key_;
  std::unique_ptr<ssl_ctx_st, void (*)(ssl_ctx_st*)> context_;
};

/// No call blocks. A call that moves no bytes has either found the socket not ready, or ended the
/// connection.
class SecureConnection {
 public:
  enum class Side : uint8_t { caller, listener };

  SecureConnection(const TlsContext& context, Descriptor socket, Side side);

  /// Goes on with the handshake, and returns whether it is complete. Only then may bytes pass.
  bool shake_hands();
  /// Both return the number of bytes. After a write of none, the next must offer the same bytes.
  size_t read(std::span<std::byte> bytes);
  size_t write(std::span<const std::byte> bytes);
  /// Sends what `write` has buffered.
  void flush() { send_buffered(/*flags=*/0); }

  /// The peer has left, lacks the secret, or sent a record that was changed on its way.
  [[nodiscard]] bool has_ended() const { return has_ended_; }

 private:
  size_t read_plain(std::span<std::byte> bytes);
  size_t write_plain(std::span<const std::byte> bytes);
  void change_key();
  /// Whether an OpenSSL call failed only for want of bytes or room. Else it ends the connection.
  bool may_retry(int result);
  /// Sends from the outgoing buffer, and returns whether that is now empty.
  bool send_buffered(int flags);
  /// Receives into the incoming buffer, and returns whether any bytes came.
  bool fill_buffer();
  /// Reads the result of `send` or `recv`, and ends the connection on a failure.
  size_t bytes_transferred(ssize_t result);

  const TlsContext& context_;
  Descriptor socket_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> tls_;
  /// The socket's end of a pair of buffers. Without them, OpenSSL would make a system call for each
  /// record.
  std::unique_ptr<bio_st, void (*)(bio_st*)> buffers_;
  int64_t records_under_key_ = 0;
  bool is_established_ = false;
  bool has_ended_ = false;
};

}  // namespace edl
