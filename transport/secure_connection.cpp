#include "transport/secure_connection.h"

#include <algorithm>
#include <cerrno>
#include <new>
#include <string_view>
#include <utility>

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

namespace edl {
namespace {

constexpr size_t connection_buffer_size = size_t{256} << 10U;
/// Plain bytes bypass the buffers when there are this many, and else share a system call.
constexpr size_t least_direct_bytes = size_t{32} << 10U;
constexpr std::string_view secret_identity = "edl";

unsigned copy_secret(SSL* tls, unsigned char* to, unsigned room) {
  const std::string& secret =
      static_cast<const wire::LinkKeys*>(SSL_CTX_get_app_data(SSL_get_SSL_CTX(tls)))->secret();
  if (secret.size() > room) return 0;
  std::ranges::copy(secret, to);
  return secret.size();
}

unsigned secret_of_caller(SSL* tls, const char* /*hint*/, char* identity, unsigned identity_room,
                          unsigned char* secret, unsigned room) {
  if (identity_room <= secret_identity.size()) return 0;
  identity[secret_identity.copy(identity, identity_room)] = '\0';
  return copy_secret(tls, secret, room);
}

unsigned secret_of_listener(SSL* tls, const char* /*identity*/, unsigned char* secret,
                            unsigned room) {
  return copy_secret(tls, secret, room);
}

SSL_CTX* new_tls_context() {
  // A thread may still use the library when another calls `exit`.
  OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr);
  return SSL_CTX_new(TLS_method());
}

}  // namespace

TlsContext::TlsContext(wire::LinkKeys keys, int64_t records_per_key)
    : keys_(std::move(keys)),
      records_per_key_(records_per_key),
      context_(new_tls_context(), SSL_CTX_free) {
  SSL_CTX* context = context_.get();
  if (context == nullptr || SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) != 1 ||
      SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") != 1) {
    throw IoError("this system's OpenSSL refuses TLS 1.3, which links between hosts need");
  }
  SSL_CTX_set_app_data(context, &keys_);
  SSL_CTX_set_psk_client_callback(context, secret_of_caller);
  SSL_CTX_set_psk_server_callback(context, secret_of_listener);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE);
}

SecureConnection::SecureConnection(const TlsContext& context, Descriptor socket, Side side)
    : context_(context),
      socket_(std::move(socket)),
      tls_(SSL_new(context.context_.get()), SSL_free),
      buffers_(nullptr, BIO_vfree) {
  BIO* inner = nullptr;
  BIO* outer = nullptr;
  if (!tls_ ||
      BIO_new_bio_pair(&inner, connection_buffer_size, &outer, connection_buffer_size) != 1)
    throw std::bad_alloc();
  buffers_.reset(outer);
  SSL_set_bio(tls_.get(), inner, inner);
  if (side == Side::caller) {
    // No authority is trusted, so a listener that shows a certificate for the secret is refused.
    SSL_set_verify(tls_.get(), SSL_VERIFY_PEER, nullptr);
    SSL_set_connect_state(tls_.get());
  } else {
    SSL_set_accept_state(tls_.get());
  }
}

bool SecureConnection::shake_hands() {
  while (!is_established_ && !has_ended_) {
    const int result = SSL_do_handshake(tls_.get());
    const bool goes_on = result != 1 && may_retry(result);
    flush();
    if (result == 1) {
      // OpenSSL counts a handshake with a pre-shared key as the reuse of a session.
      is_established_ = SSL_session_reused(tls_.get()) == 1;
      has_ended_ |= !is_established_;
    }
    if (!goes_on || !fill_buffer()) break;
  }
  return is_established_;
}

size_t SecureConnection::read(std::span<std::byte> bytes) {
  EDL_ASSERT(is_established_);
  if (!context_.keys_.encrypt()) return read_plain(bytes);
  while (true) {
    size_t count = 0;
    const int result = SSL_read_ex(tls_.get(), bytes.data(), bytes.size(), &count);
    if (result == 1) return count;
    if (!may_retry(result) || !fill_buffer()) return 0;
  }
}

size_t SecureConnection::write(std::span<const std::byte> bytes) {
  EDL_ASSERT(is_established_);
  if (!context_.keys_.encrypt()) return write_plain(bytes);
  size_t count = 0;
  while (true) {
    const int result = SSL_write_ex(tls_.get(), bytes.data(), bytes.size(), &count);
    if (result == 1) break;
    if (!may_retry(result) || !send_buffered(/*flags=*/0)) return 0;
  }
  if (++records_under_key_ >= context_.records_per_key_) change_key();
  return count;
}

// A change that found the buffer full would hold up reading too, so it is left for a later write.
void SecureConnection::change_key() {
  constexpr size_t announcement_bytes = 1024;
  if (BIO_ctrl_get_write_guarantee(SSL_get_wbio(tls_.get())) < announcement_bytes) return;
  records_under_key_ = 0;
  if (SSL_key_update(tls_.get(), SSL_KEY_UPDATE_NOT_REQUESTED) == 1 &&
      SSL_do_handshake(tls_.get()) == 1) {
    return;
  }
  ERR_clear_error();
  has_ended_ = true;
}

size_t SecureConnection::read_plain(std::span<std::byte> bytes) {
  size_t count = 0;
  while (BIO_read_ex(SSL_get_rbio(tls_.get()), bytes.data(),
                     std::min(bytes.size(), connection_buffer_size), &count) != 1) {
    if (bytes.size() >= least_direct_bytes)
      return bytes_transferred(::recv(socket_.get(), bytes.data(), bytes.size(), 0));
    if (!fill_buffer()) return 0;
  }
  return count;
}

size_t SecureConnection::write_plain(std::span<const std::byte> bytes) {
  if (bytes.size() >= least_direct_bytes) {
    if (!send_buffered(MSG_MORE)) return 0;
    return bytes_transferred(::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
  }
  size_t count = 0;
  while (BIO_write_ex(SSL_get_wbio(tls_.get()), bytes.data(), bytes.size(), &count) != 1) {
    if (!send_buffered(/*flags=*/0)) return 0;
  }
  return count;
}

bool SecureConnection::may_retry(int result) {
  const int error = SSL_get_error(tls_.get(), result);
  if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE) return true;
  ERR_clear_error();  // It would count against the thread's next call, on any connection.
  has_ended_ = true;
  return false;
}

bool SecureConnection::send_buffered(int flags) {
  char* bytes = nullptr;
  for (int size = 0; (size = BIO_nread0(buffers_.get(), &bytes)) > 0;) {
    const size_t sent = bytes_transferred(::send(socket_.get(), bytes, size, flags | MSG_NOSIGNAL));
    if (sent == 0) return false;
    BIO_nread(buffers_.get(), &bytes, static_cast<int>(sent));
  }
  return true;
}

bool SecureConnection::fill_buffer() {
  char* bytes = nullptr;
  const int room = BIO_nwrite0(buffers_.get(), &bytes);
  if (room <= 0) return false;
  // Plain bytes that the buffer takes are copied twice, so it takes few.
  const size_t wanted =
      context_.keys_.encrypt() ? room : std::min<size_t>(room, least_direct_bytes);
  const size_t count = bytes_transferred(::recv(socket_.get(), bytes, wanted, 0));
  BIO_nwrite(buffers_.get(), &bytes, static_cast<int>(count));
  return count > 0;
}

size_t SecureConnection::bytes_transferred(ssize_t result) {
  if (result > 0) return result;
  has_ended_ |= result == 0 || errno != EAGAIN;
  return 0;
}

}  // namespace edl
