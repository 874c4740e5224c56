#include "tests/e2e/link_probes.h"

#include <algorithm>
#include <memory>

#include <arpa/inet.h>
#include <doctest/doctest.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include "core/protocol/messages.pb.h"

namespace edl::test {
namespace {

Descriptor connection_to(const TestHosts::Listener& listener) {
  Descriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(listener.port),
                            .sin_addr = {::inet_addr(listener.address.c_str())}};
  REQUIRE(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) ==
          0);
  return socket;
}

unsigned present_secret(SSL* tls, const char* /*hint*/, char* identity, unsigned /*identity_room*/,
                        unsigned char* secret, unsigned /*room*/) {
  const std::string& own = *static_cast<const std::string*>(SSL_get_app_data(tls));
  std::ranges::copy("edl", identity);
  std::ranges::copy(own, secret);
  return own.size();
}

/// Returns once the listener has read everything and hung up.
void send_and_leave(const Descriptor& socket, const std::string& bytes) {
  ::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  ::shutdown(socket.get(), SHUT_WR);
  for (char byte = 0; ::recv(socket.get(), &byte, 1, 0) > 0;) {
  }
}

}  // namespace

std::string framed(const std::string& header, const std::string& frames) {
  const auto size = static_cast<uint32_t>(header.size());
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + header + frames;
}

std::string greeting() {
  wire::Envelope envelope;
  envelope.add_frames()->set_size(3);
  return framed(envelope.SerializeAsString(), "999");
}

bool is_admitted(const TestHosts::Listener& listener, const Credentials& credentials,
                 const std::string& bytes) {
  const Descriptor socket = connection_to(listener);
  const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context(SSL_CTX_new(TLS_client_method()),
                                                             SSL_CTX_free);
  const std::unique_ptr<SSL, void (*)(SSL*)> tls(SSL_new(context.get()), SSL_free);
  SSL_set_fd(tls.get(), socket.get());
  std::string secret = credentials.secret.value_or("");
  SSL_set_app_data(tls.get(), &secret);
  if (credentials.secret) SSL_set_psk_client_callback(tls.get(), present_secret);
  const bool has_shaken_hands = SSL_connect(tls.get()) == 1;

  std::string sent = greeting() + bytes;
  if (has_shaken_hands && credentials.encrypt) {
    // Through memory, since OpenSSL's own write to a socket that was closed would raise SIGPIPE.
    SSL_set0_wbio(tls.get(), BIO_new(BIO_s_mem()));
    REQUIRE(SSL_write(tls.get(), sent.data(), static_cast<int>(sent.size())) > 0);
    char* records = nullptr;
    const size_t size = BIO_get_mem_data(SSL_get_wbio(tls.get()), &records);
    sent.assign(records, size);
  }
  send_and_leave(socket, sent);
  return has_shaken_hands;
}

void send_raw(const TestHosts::Listener& listener, const std::string& bytes) {
  send_and_leave(connection_to(listener), bytes);
}

PacketCapture::PacketCapture(const TestHosts& /*within*/)
    : socket_(::socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, htons(ETH_P_ALL))) {
  const int room = 256 << 20;
  REQUIRE(::setsockopt(socket_.get(), SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof room) == 0);
}

std::string PacketCapture::bytes() const {
  std::string all;
  std::string packet(size_t{1} << 17U, '\0');
  for (ssize_t size = 0; size >= 0;
       size = ::recv(socket_.get(), packet.data(), packet.size(), MSG_DONTWAIT)) {
    all.append(packet, 0, size);
  }
  tpacket_stats counts{};
  socklen_t length = sizeof counts;
  REQUIRE(::getsockopt(socket_.get(), SOL_PACKET, PACKET_STATISTICS, &counts, &length) == 0);
  REQUIRE(counts.tp_drops == 0);
  return all;
}

}  // namespace edl::test
