// Two processes of a job prove to each other that they hold the job's secret, in a TLS 1.3
// handshake with a pre-shared key (RFC 8446, `psk_dhe_ke`), which does not send the secret. OpenSSL
// carries out the handshake.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "core/protocol/message.h"

struct ssl_ctx_st;
struct ssl_st;

namespace edl {

/// The secret that a handshake yields for one direction of its connection. That direction's
/// encryption keys derive from it.
using TrafficSecret = std::array<unsigned char, 32>;

/// The TLS settings and pre-shared key that one thread's connections share. It must outlive them.
class TlsContext {
 public:
  /// The default for how many TLS records a connection sends before it changes its key. RFC 8446
  /// allows AES-GCM about 2^24.5 under one key.
  static constexpr uint64_t default_records_per_key = uint64_t{1} << 22U;

  /// `keys` holds the job's secret, and whether to encrypt after the handshake.
  explicit TlsContext(wire::LinkKeys keys, uint64_t records_per_key = default_records_per_key);
  TlsContext(const TlsContext&) = delete;
  TlsContext& operator=(const TlsContext&) = delete;

  [[nodiscard]] bool encrypts() const { return keys_.encrypt(); }
  [[nodiscard]] uint64_t records_per_key() const { return records_per_key_; }

 private:
  friend class TlsHandshake;

  wire::LinkKeys keys_;
  uint64_t records_per_key_;
  std::unique_ptr<ssl_ctx_st, void (*)(ssl_ctx_st*)> context_;
};

/// One end of a handshake. It reads from the socket, and never past the handshake's last byte.
class TlsHandshake {
 public:
  enum class Side : uint8_t { caller, listener };  // The TLS client and the TLS server.
  enum class State : uint8_t { waiting, complete, failed };

  TlsHandshake(const TlsContext& context, int socket, Side side);
  TlsHandshake(const TlsHandshake&) = delete;
  TlsHandshake& operator=(const TlsHandshake&) = delete;

  /// Continues the handshake as far as the bytes that have arrived allow.
  State advance();
  /// Moves the bytes that must be sent into `room`, and returns their number.
  size_t take_output(std::span<std::byte> room);

  /// The secrets for sending and for receiving. Call these only once the handshake is complete.
  [[nodiscard]] const TrafficSecret& own_secret() const { return own_secret_.value(); }
  [[nodiscard]] const TrafficSecret& peer_secret() const { return peer_secret_.value(); }

 private:
  friend class TlsContext;

  /// OpenSSL's key log callback, through which it reveals the traffic secrets.
  static void take_secret(const ssl_st* tls, const char* line);

  std::unique_ptr<ssl_st, void (*)(ssl_st*)> tls_;
  std::optional<TrafficSecret> own_secret_;
  std::optional<TrafficSecret> peer_secret_;
};

}  // namespace edl
