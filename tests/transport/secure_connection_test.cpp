#include "transport/secure_connection.h"

#include <array>
#include <memory>
#include <string>
#include <utility>

#include <doctest/doctest.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include "transport/keys.h"

namespace edl {
namespace {

using Side = SecureConnection::Side;

/// Returns one end of a new connection, and puts the other in `far_end`.
Descriptor socket_joined_to(Descriptor& far_end) {
  std::array<int, 2> ends{};
  REQUIRE(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) == 0);
  far_end = Descriptor(ends[1]);
  return Descriptor(ends[0]);
}

/// A caller and a listener, with a relay between them that records the bytes and may change them.
struct RelayedPair {
  RelayedPair(const TlsContext& callers, const TlsContext& listeners)
      : caller(callers, socket_joined_to(taps[0]), Side::caller),
        listener(listeners, socket_joined_to(taps[1]), Side::listener) {}

  void relay() {
    for (size_t from = 0; from < 2; ++from) {
      std::string bytes(size_t{1} << 15U, '\0');
      bytes.resize(std::max<ssize_t>(0, ::recv(taps[from].get(), bytes.data(), bytes.size(), 0)));
      if (!bytes.empty() && std::exchange(flips_next_bytes, false)) ++bytes.back();
      overheard += bytes;
      std::string& queue = queues[from] += bytes;
      const ssize_t sent = ::send(taps[1 - from].get(), queue.data(), queue.size(), MSG_NOSIGNAL);
      queue.erase(0, std::max<ssize_t>(0, sent));
    }
  }

  /// Returns how many of the two ends have completed the handshake.
  int shake_hands() {
    for (int turn = 0; turn < 4; ++turn) {
      caller.shake_hands();
      listener.shake_hands();
      relay();
    }
    return (caller.shake_hands() ? 1 : 0) + (listener.shake_hands() ? 1 : 0);
  }

  /// Sends `text` both ways at once. Returns what the caller and the listener have read.
  std::array<std::string, 2> exchange(const std::string& text) {
    std::array<std::string, 2> arrived;
    std::array<size_t, 2> written{};
    for (int turn = 0; turn < 200; ++turn, relay()) {
      for (size_t end = 0; end < 2; ++end) {
        SecureConnection& connection = end == 0 ? caller : listener;
        for (size_t count = 1; count > 0 && written[end] < text.size(); written[end] += count)
          count = connection.write(std::as_bytes(std::span(text)).subspan(written[end]));
        connection.flush();
        std::string room(turn % 2 == 0 ? 100 : 100'000, '\0');
        while (const size_t count = connection.read(std::as_writable_bytes(std::span(room))))
          arrived[end].append(room, 0, count);
      }
    }
    return arrived;
  }

  std::array<Descriptor, 2> taps;
  std::array<std::string, 2> queues;
  std::string overheard;
  bool flips_next_bytes = false;
  SecureConnection caller;
  SecureConnection listener;
};

TEST_CASE("the secret never crosses a connection, and the text does only without encryption") {
  std::string text;
  for (int i = 0; i < 150'000; ++i) text += std::to_string(i);
  for (const bool encrypt : {true, false}) {
    const wire::LinkKeys keys = draw_keys(encrypt);
    const TlsContext context(keys);
    RelayedPair pair(context, context);
    REQUIRE(pair.shake_hands() == 2);
    for (const std::string& sent : {text, std::string("short")})
      CHECK((pair.exchange(sent) == std::array{sent, sent}));
    CHECK((pair.overheard.find(text.substr(0, 40)) == std::string::npos) == encrypt);
    CHECK(pair.overheard.find(keys.secret().substr(0, 16)) == std::string::npos);
  }
}

TEST_CASE("a connection changes its keys as it goes, also while both ends' buffers are full") {
  const std::string text(2'000'000, 'x');
  const auto bytes_on_the_wire = [&](uint64_t records_per_key) {
    const TlsContext context(draw_keys(/*encrypt=*/true), records_per_key);
    RelayedPair pair(context, context);
    REQUIRE(pair.shake_hands() == 2);
    CHECK((pair.exchange(text) == std::array{text, text}));
    return pair.overheard.size();
  };
  // Each change is announced in a record of 27 bytes.
  CHECK(bytes_on_the_wire(1) >
        bytes_on_the_wire(TlsContext::default_records_per_key) + (20 * size_t{27}));
}

TEST_CASE("a record that was changed on its way ends the connection") {
  const TlsContext context(draw_keys(/*encrypt=*/true));
  RelayedPair pair(context, context);
  REQUIRE(pair.shake_hands() == 2);
  pair.flips_next_bytes = true;
  CHECK(pair.exchange("a gradient")[1] == "");
  CHECK(pair.listener.has_ended());
}

TEST_CASE("a record that comes twice, or has no record's header, ends the connection") {
  const TlsContext context(draw_keys(/*encrypt=*/true));
  RelayedPair pair(context, context);
  REQUIRE(pair.shake_hands() == 2);
  pair.overheard.clear();
  const std::string text = "a gradient";
  pair.caller.write(std::as_bytes(std::span(text)));
  pair.caller.flush();
  pair.relay();
  std::string record = pair.overheard;
  SUBCASE("the same record") {}
  SUBCASE("another type") { record[0] = 22; }
  SUBCASE("a size beyond the limit") { record[3] = 0x7f; }
  SUBCASE("a size without room for the tag") { record[4] = 16; }
  pair.queues[0] += record;
  CHECK(pair.exchange("more")[1] == text);
  CHECK(pair.listener.has_ended());
}

/// OpenSSL's own TLS, records included, as the listener.
struct StockListener {
  StockListener(const wire::LinkKeys& keys, const Descriptor& socket) : secret(keys.secret()) {
    SSL_set_fd(tls.get(), socket.get());
    SSL_set_num_tickets(tls.get(), 0);
    SSL_set_app_data(tls.get(), &secret);
    SSL_set_psk_server_callback(tls.get(), [](SSL* own, const char*, unsigned char* to, unsigned) {
      const std::string& key = *static_cast<std::string*>(SSL_get_app_data(own));
      std::ranges::copy(key, to);
      return static_cast<unsigned>(key.size());
    });
  }

  std::string secret;
  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> settings{SSL_CTX_new(TLS_server_method()),
                                                        SSL_CTX_free};
  std::unique_ptr<SSL, void (*)(SSL*)> tls{SSL_new(settings.get()), SSL_free};
};

TEST_CASE("records pass to and from OpenSSL's own, with padding and with new keys") {
  const wire::LinkKeys keys = draw_keys(/*encrypt=*/true);
  const TlsContext context(keys, /*records_per_key=*/300);
  Descriptor far_end;
  SecureConnection caller(context, socket_joined_to(far_end), Side::caller);
  const StockListener listener(keys, far_end);
  SSL* stock = listener.tls.get();
  caller.shake_hands();
  SSL_accept(stock);
  REQUIRE(caller.shake_hands());
  REQUIRE(SSL_accept(stock) == 1);

  for (size_t round = 0; round < 500; ++round) {
    std::string text(1 + (round * round * 7 % 40'000), '\0');
    for (size_t i = 0; i < text.size(); i += 3) text[i] = static_cast<char>(i + round);
    SSL_set_block_padding(stock, round % 3 == 0 ? 512 : 0);
    if (round == 400) REQUIRE(SSL_key_update(stock, SSL_KEY_UPDATE_REQUESTED) == 1);
    if (round == 450) REQUIRE(SSL_key_update(stock, SSL_KEY_UPDATE_NOT_REQUESTED) == 1);
    REQUIRE(SSL_write(stock, text.data(), static_cast<int>(text.size())) == std::ssize(text));

    std::string echo(text.size(), 'x');
    for (std::span rest = std::as_writable_bytes(std::span(echo)); !rest.empty();) {
      const size_t count = caller.read(rest);
      REQUIRE(count > 0);
      REQUIRE(caller.write(rest.first(count)) == count);
      rest = rest.subspan(count);
    }
    caller.flush();
    REQUIRE((echo == text));
    echo.assign(text.size(), 'x');
    for (size_t done = 0, count = 0; done < echo.size(); done += count)
      REQUIRE(SSL_read_ex(stock, &echo[done], echo.size() - done, &count) == 1);
    REQUIRE((echo == text));
  }
}

TEST_CASE("ends with different secrets both give up") {
  for (const bool encrypt : {true, false}) {
    const TlsContext ours(draw_keys(encrypt));
    const TlsContext theirs(draw_keys(encrypt));
    RelayedPair pair(ours, theirs);
    CHECK(pair.shake_hands() == 0);
    CHECK(pair.caller.has_ended());
    CHECK(pair.listener.has_ended());
  }
}

TEST_CASE("a caller refuses a listener that shows a certificate in place of the secret") {
  const std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)> key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const std::unique_ptr<X509, void (*)(X509*)> certificate(X509_new(), X509_free);
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), -60);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 3600);
  X509_set_pubkey(certificate.get(), key.get());
  REQUIRE(X509_sign(certificate.get(), key.get(), EVP_sha256()) > 0);
  const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> settings(SSL_CTX_new(TLS_server_method()),
                                                              SSL_CTX_free);
  REQUIRE(SSL_CTX_use_certificate(settings.get(), certificate.get()) == 1);
  REQUIRE(SSL_CTX_use_PrivateKey(settings.get(), key.get()) == 1);
  const std::unique_ptr<SSL, void (*)(SSL*)> impostor(SSL_new(settings.get()), SSL_free);

  const TlsContext context(draw_keys(/*encrypt=*/true));
  Descriptor far_end;
  SecureConnection caller(context, socket_joined_to(far_end), Side::caller);
  SSL_set_fd(impostor.get(), far_end.get());
  CHECK_FALSE(caller.shake_hands());
  // The impostor has sent its certificate, and waits for the caller's last word.
  REQUIRE(SSL_get_error(impostor.get(), SSL_accept(impostor.get())) == SSL_ERROR_WANT_READ);
  CHECK_FALSE(caller.shake_hands());
  CHECK(caller.has_ended());
}

}  // namespace
}  // namespace edl
