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

/// The key and the count of records for one direction of a connection. A failure that no bytes from
/// a peer can cause is an IoError.
class RecordCipher {
 public:
  enum class ContentType : uint8_t { handshake = 22, application_data = 23 };

  static constexpr size_t header_bytes = 5;
  static constexpr size_t tag_bytes = 16;
  /// What a record has besides its content: the header, the content's type and the tag.
  static constexpr size_t added_bytes = header_bytes + 1 + tag_bytes;
  static constexpr size_t max_content_bytes = size_t{1} << 14U;
  static constexpr size_t max_record_bytes = max_content_bytes + added_bytes;

  struct Content {
    ContentType type{};
    size_t size = 0;
  };

  explicit RecordCipher(const TrafficSecret& secret);

  /// The size of the whole record that begins with this header, or nothing if it is malformed.
  static std::optional<size_t> record_size(std::span<const std::byte, header_bytes> header);

  /// Writes the next record into `room`, and returns its size.
  size_t seal(ContentType type, std::span<const std::byte> content, std::span<std::byte> room);
  /// Writes the next record's content into `room`, which is either apart from the record or begins
  /// right after its header. Returns nothing, and leaves zeros, if the record is not authentic.
  std::optional<Content> open(std::span<const std::byte> record, std::span<std::byte> room);

  /// Moves on to the next key, as both ends do after a KeyUpdate message.
  void change_key();
  [[nodiscard]] uint64_t records_under_key() const { return records_; }

 private:
  static constexpr size_t key_bytes = 16;
  static constexpr size_t nonce_bytes = 12;

  void derive_key();
  void begin_record(std::span<const std::byte> header);
  /// Both take the record's next bytes. `to` is where they lie, or apart from them.
  void encrypt(std::span<const std::byte> from, std::byte* to);
  void decrypt(std::span<const std::byte> from, std::byte* to);

  TrafficSecret secret_;
  std::unique_ptr<gcry_cipher_handle, void (*)(gcry_cipher_handle*)> cipher_;
  std::array<unsigned char, nonce_bytes> first_nonce_{};
  uint64_t records_ = 0;  // Under this key. It makes each record's nonce unique.
};

}  // namespace edl
