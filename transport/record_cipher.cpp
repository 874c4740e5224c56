// Encrypts and decrypts the records of TLS 1.3 with AES-128-GCM (RFC 8446, section 5).
#include "transport/record_cipher.h"

#include <algorithm>
#include <mutex>
#include <string>

#include <fmt/core.h>
#include <gcrypt.h>
#include <openssl/core_names.h>
#include <openssl/kdf.h>
#include <openssl/params.h>

namespace edl {
namespace {

/// The header of every encrypted record claims application data of TLS 1.2. Two bytes with the
/// record's size follow these three.
constexpr std::array record_start = {std::byte{23}, std::byte{3}, std::byte{3}};

/// HKDF-Expand-Label (RFC 8446, section 7.1), with an empty context.
template <size_t Bytes>
std::array<unsigned char, Bytes> expand_secret(TrafficSecret secret, std::string label) {
  const std::unique_ptr<EVP_KDF, void (*)(EVP_KDF*)> method(
      EVP_KDF_fetch(nullptr, OSSL_KDF_NAME_TLS1_3_KDF, nullptr), EVP_KDF_free);
  const std::unique_ptr<EVP_KDF_CTX, void (*)(EVP_KDF_CTX*)> context(EVP_KDF_CTX_new(method.get()),
                                                                     EVP_KDF_CTX_free);
  int mode = EVP_KDF_HKDF_MODE_EXPAND_ONLY;
  std::string digest = "SHA256";
  std::string prefix = "tls13 ";
  const std::array settings = {
      OSSL_PARAM_construct_int(OSSL_KDF_PARAM_MODE, &mode),
      OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, digest.data(), 0),
      OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_KEY, secret.data(), secret.size()),
      OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_PREFIX, prefix.data(), prefix.size()),
      OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_LABEL, label.data(), label.size()),
      OSSL_PARAM_construct_end()};
  std::array<unsigned char, Bytes> result{};
  if (!context || EVP_KDF_derive(context.get(), result.data(), Bytes, settings.data()) != 1)
    throw IoError("this system's OpenSSL cannot derive the keys of TLS 1.3");
  return result;
}

void expect_gcrypt_success(gcry_error_t error) {
  if (error == 0) return;
  throw IoError(fmt::format("this system's Libgcrypt fails at AES-GCM: {}", gcry_strerror(error)));
}

gcry_cipher_hd_t open_aes_gcm() {
  static std::once_flag is_initialised;
  std::call_once(is_initialised, [] {
    gcry_check_version(nullptr);
    gcry_control(GCRYCTL_INITIALIZATION_FINISHED, 0);
  });
  gcry_cipher_hd_t cipher = nullptr;
  expect_gcrypt_success(gcry_cipher_open(&cipher, GCRY_CIPHER_AES128, GCRY_CIPHER_MODE_GCM, 0));
  return cipher;
}

}  // namespace

RecordCipher::RecordCipher(const TrafficSecret& secret)
    : secret_(secret), cipher_(open_aes_gcm(), gcry_cipher_close) {
  derive_key();
}

void RecordCipher::derive_key() {
  const std::array key = expand_secret<key_bytes>(secret_, "key");
  expect_gcrypt_success(gcry_cipher_setkey(cipher_.get(), key.data(), key.size()));
  first_nonce_ = expand_secret<nonce_bytes>(secret_, "iv");
  sequence_number_ = 0;
}

void RecordCipher::change_key() {
  secret_ = expand_secret<sizeof(TrafficSecret)>(secret_, "traffic upd");
  derive_key();
}

std::optional<size_t> RecordCipher::record_size(std::span<const std::byte, header_bytes> header) {
  const size_t size = header_bytes + (std::to_integer<size_t>(header[3]) << 8U) +
                      std::to_integer<size_t>(header[4]);
  const bool is_valid = std::ranges::equal(header.first<record_start.size()>(), record_start) &&
                        size >= overhead_bytes && size <= max_record_bytes;
  return is_valid ? std::optional(size) : std::nullopt;
}

void RecordCipher::begin_record(std::span<const std::byte> header) {
  std::array nonce = first_nonce_;
  const uint64_t sequence = sequence_number_++;
  for (size_t i = 0; i < sizeof sequence; ++i)
    nonce[nonce.size() - 1 - i] ^= static_cast<unsigned char>(sequence >> (8 * i));
  expect_gcrypt_success(gcry_cipher_setiv(cipher_.get(), nonce.data(), nonce.size()));
  expect_gcrypt_success(gcry_cipher_authenticate(cipher_.get(), header.data(), header.size()));
}

void RecordCipher::encrypt(std::span<const std::byte> from, std::byte* to) {
  if (from.empty()) return;
  expect_gcrypt_success(
      gcry_cipher_encrypt(cipher_.get(), to, from.size(), from.data(), from.size()));
}

void RecordCipher::decrypt(std::span<const std::byte> from, std::byte* to) {
  if (from.empty()) return;
  expect_gcrypt_success(
      gcry_cipher_decrypt(cipher_.get(), to, from.size(), from.data(), from.size()));
}

// `room` is the output buffer, here and in `open`.
size_t RecordCipher::seal(ContentType type, std::span<const std::byte> content,
                          std::span<std::byte> room) {
  // A record is its header, the content, one byte for the content's type, and the GCM tag.
  const size_t size = content.size() + overhead_bytes;
  EDL_ASSERT(size <= max_record_bytes && size <= room.size());
  std::ranges::copy(record_start, room.begin());
  room[3] = static_cast<std::byte>((size - header_bytes) >> 8U);
  room[4] = static_cast<std::byte>(size - header_bytes);
  begin_record(room.first(header_bytes));
  encrypt(content, &room[header_bytes]);
  encrypt(std::as_bytes(std::span(&type, 1)), &room[header_bytes + content.size()]);
  expect_gcrypt_success(gcry_cipher_gettag(cipher_.get(), &room[size - tag_bytes], tag_bytes));
  return size;
}

std::optional<RecordCipher::Content> RecordCipher::open(std::span<const std::byte> record,
                                                        std::span<std::byte> room) {
  EDL_ASSERT(record.size() >= overhead_bytes);
  size_t size = record.size() - overhead_bytes;
  EDL_ASSERT(size <= room.size());
  std::byte type{};
  begin_record(record.first(header_bytes));
  decrypt(record.subspan(header_bytes, size), room.data());
  decrypt(record.subspan(header_bytes + size, 1), &type);
  if (gcry_cipher_checktag(cipher_.get(), record.last(tag_bytes).data(), tag_bytes) != 0) {
    std::ranges::fill(room.first(size), std::byte{0});
    return std::nullopt;
  }
  while (type == std::byte{0} && size > 0) type = room[--size];  // Zeros may pad a record.
  return Content{.type = static_cast<ContentType>(type), .size = size};
}

}  // namespace edl
