// TLS 1.3's records under AES-128-GCM (RFC 8446, sections 5.2, 5.3 and 7.2). `SSL_write` and
// `SSL_read` put the same bytes on the wire, but each copies them twice. These calls encrypt
// straight from a tensor, and decrypt straight into one. The cipher is Libgcrypt's, which unlike
// OpenSSL 3.0's uses the VAES instructions.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "transport/tls_handshake.h"

struct gcry_cipher_handle;

namespace edl {

/// Holds the key and the count of TLS records for one direction of a connection. Only a local
/// failure throws an IoError: malformed or forged input never does.
class RecordCipher {
 public:
  enum class ContentType : uint8_t { handshake = 22, application_data = 23 };

  static constexpr size_t header_bytes = 5;
  static constexpr size_t tag_bytes = 16;
  /// What a record has besides its content: the header, the content's type and the tag.
  static constexpr size_t overhead_bytes = header_bytes + 1 + tag_bytes;
  static constexpr size_t max_content_bytes = size_t{1} << 14U;
  static constexpr size_t max_record_bytes = max_content_bytes + overhead_bytes;

  struct Content {
    ContentType type{};
    size_t size = 0;
  };

  explicit RecordCipher(const TrafficSecret& secret);

  /// The size of the whole record that begins with this header, or nothing if it is malformed.
  static std::optional<size_t> record_size(std::span<const std::byte, header_bytes> header);

  /// Encrypts `content` into `room` as the next record, and returns the record's size.
  size_t seal(ContentType type, std::span<const std::byte> content, std::span<std::byte> room);
  /// Decrypts the next record into `room`, which must either not overlap `record` or begin right
  /// after its header. If the record is not authentic, zeroes the output and returns nothing.
  std::optional<Content> open(std::span<const std::byte> record, std::span<std::byte> room);

  /// Moves on to the next key, as both ends do after a KeyUpdate message.
  void change_key();
  [[nodiscard]] uint64_t records_under_key() const { return sequence_number_; }

 private:
  static constexpr size_t key_bytes = 16;
  static constexpr size_t nonce_bytes = 12;

  void derive_key();
  void begin_record(std::span<const std::byte> header);
  /// Both process the record's next bytes. `to` either equals `from.data()` or does not overlap.
  void encrypt(std::span<const std::byte> from, std::byte* to);
  void decrypt(std::span<const std::byte> from, std::byte* to);

  TrafficSecret secret_;
  std::unique_ptr<gcry_cipher_handle, void (*)(gcry_cipher_handle*)> cipher_;
  std::array<unsigned char, nonce_bytes> first_nonce_{};
  uint64_t sequence_number_ = 0;  // Counts the current key's records, to make each nonce unique.
};

}  // namespace edl
