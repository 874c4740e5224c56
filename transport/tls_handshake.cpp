// A TLS 1.3 handshake in which both ends prove that they hold the job's secret, used as a
// pre-shared key. The *caller* is the TLS client and the *listener* is the TLS server. OpenSSL does
// only the handshake: the traffic secrets are handed to our own code, which carries the later
// traffic.
#include "transport/tls_handshake.h"

#include <algorithm>
#include <new>
#include <string_view>
#include <utility>

#include <openssl/err.h>
#include <openssl/ssl.h>

namespace edl {
namespace {

constexpr std::string_view psk_identity = "edl";

unsigned copy_secret(SSL* tls, unsigned char* to, unsigned room) {
  const std::string& secret =
      static_cast<const wire::LinkKeys*>(SSL_CTX_get_app_data(SSL_get_SSL_CTX(tls)))->secret();
  if (secret.size() > room) return 0;
  std::ranges::copy(secret, to);
  return secret.size();
}

unsigned secret_of_caller(SSL* tls, const char* /*hint*/, char* identity, unsigned identity_room,
                          unsigned char* secret, unsigned room) {
  if (identity_room <= psk_identity.size()) return 0;
  identity[psk_identity.copy(identity, identity_room)] = '\0';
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

// A connection changes its traffic key after `records_per_key` TLS records.
TlsContext::TlsContext(wire::LinkKeys keys, uint64_t records_per_key)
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
  // OpenSSL must not read the bytes after the handshake, whatever the system's settings say.
  SSL_CTX_set_read_ahead(context, 0);
  SSL_CTX_clear_options(context, SSL_OP_ENABLE_KTLS);
  SSL_CTX_set_keylog_callback(context, TlsHandshake::take_secret);
}

TlsHandshake::TlsHandshake(const TlsContext& context, int socket, Side side)
    : tls_(SSL_new(context.context_.get()), SSL_free) {
  if (!tls_) throw std::bad_alloc();
  SSL* tls = tls_.get();
  // The output goes through memory, since OpenSSL's own write to a socket may raise SIGPIPE.
  SSL_set_bio(tls, BIO_new_socket(socket, BIO_NOCLOSE), BIO_new(BIO_s_mem()));
  if (SSL_get_rbio(tls) == nullptr || SSL_get_wbio(tls) == nullptr) throw std::bad_alloc();
  SSL_set_app_data(tls, this);
  if (side == Side::caller) {
    // No certificate authority is trusted, so a listener that shows a certificate instead of
    // proving the pre-shared key is refused.
    SSL_set_verify(tls, SSL_VERIFY_PEER, nullptr);
    SSL_set_connect_state(tls);
  } else {
    SSL_set_accept_state(tls);
  }
}

// OpenSSL 3.0 hands out the traffic secrets only as lines of a key log: `LABEL RANDOM SECRET`.
void TlsHandshake::take_secret(const SSL* tls, const char* line) {
  const std::string_view text = line;
  const bool is_server_secret = text.starts_with("SERVER_TRAFFIC_SECRET_0 ");
  if (!is_server_secret && !text.starts_with("CLIENT_TRAFFIC_SECRET_0 ")) return;
  TrafficSecret secret{};
  size_t size = 0;
  const char* digits = line + text.rfind(' ') + 1;
  if (OPENSSL_hexstr2buf_ex(secret.data(), secret.size(), &size, digits, '\0') != 1) return;
  if (size != secret.size()) return;
  auto& self = *static_cast<TlsHandshake*>(SSL_get_app_data(tls));
  (is_server_secret == (SSL_is_server(tls) == 1) ? self.own_secret_ : self.peer_secret_) = secret;
}

TlsHandshake::State TlsHandshake::advance() {
  const int result = SSL_do_handshake(tls_.get());
  if (SSL_get_error(tls_.get(), result) == SSL_ERROR_WANT_READ) return State::waiting;
  // OpenSSL queues errors per thread, so a leftover one would fail a call on another connection.
  ERR_clear_error();
  // OpenSSL counts a handshake with a pre-shared key as the reuse of a session.
  const bool is_proven = result == 1 && SSL_session_reused(tls_.get()) == 1;
  return is_proven && own_secret_ && peer_secret_ ? State::complete : State::failed;
}

size_t TlsHandshake::take_output(std::span<std::byte> room) {
  size_t count = 0;
  return BIO_read_ex(SSL_get_wbio(tls_.get()), room.data(), room.size(), &count) == 1 ? count : 0;
}

}  // namespace edl
