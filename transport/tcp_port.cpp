// Non-blocking TCP sockets: listening, accepting and connecting. An endpoint is a text of the form
// `tcp://ADDRESS:PORT`, with an IPv6 address in brackets.
#include "transport/tcp_port.h"

#include <array>
#include <cerrno>

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "core/base/error.h"
#include "transport/address_lookup.h"

namespace edl {
namespace {

constexpr int tcp_backlog = 4096;

void switch_on(const Descriptor& socket, int level, int option) {
  const int on = 1;
  ::setsockopt(socket.get(), level, option, &on, sizeof on);
}

/// Connections that a listener accepts inherit the TCP_NODELAY and SO_KEEPALIVE that are set here.
Descriptor tcp_socket(const addrinfo& address) {
  Descriptor socket(::socket(address.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) return socket;
  switch_on(socket, IPPROTO_TCP, TCP_NODELAY);
  switch_on(socket, SOL_SOCKET, SO_KEEPALIVE);
  return socket;
}

std::string endpoint_of(const Descriptor& socket, const std::string& address) {
  sockaddr_storage storage{};
  auto* own = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = sizeof storage;
  std::array<char, NI_MAXSERV> port{};
  if (::getsockname(socket.get(), own, &length) != 0 ||
      ::getnameinfo(own, length, nullptr, 0, port.data(), port.size(), NI_NUMERICSERV) != 0) {
    throw_errno("cannot listen on", address);
  }
  return fmt::format("tcp://{}:{}", storage.ss_family == AF_INET6 ? "[" + address + "]" : address,
                     port.data());
}

}  // namespace

TcpPort open_tcp_port(const std::string& address, PortRange ports) {
  for (int port = ports.first; port <= ports.last; ++port) {
    const AddressList own =
        look_up_addresses(address, std::to_string(port), SOCK_STREAM, AI_NUMERICHOST);
    if (!own) throw IoError(fmt::format("cannot listen on {}: it is no address", address));
    Descriptor socket = tcp_socket(*own);
    if (!socket) throw_errno("cannot listen on", address);
    switch_on(socket, SOL_SOCKET, SO_REUSEADDR);  // An earlier process's connections may linger.
    if (::bind(socket.get(), own->ai_addr, own->ai_addrlen) == 0 &&
        ::listen(socket.get(), tcp_backlog) == 0) {
      std::string endpoint = endpoint_of(socket, address);
      return {.socket = std::move(socket), .endpoint = std::move(endpoint)};
    }
    if (errno != EADDRINUSE) throw_errno("cannot listen on", address);
  }
  throw IoError(fmt::format("no port from {} to {} is free on {}; widen `cluster.port_range`",
                            ports.first, ports.last, address));
}

Descriptor accept_tcp(const Descriptor& port) {
  return Descriptor(::accept4(port.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

// Starts to connect, without waiting. Returns an empty descriptor on failure.
Descriptor dial_tcp(const std::string& endpoint) {
  const std::string port = endpoint.substr(endpoint.rfind(':') + 1);
  const AddressList peer =
      look_up_addresses(address_in(endpoint), port, SOCK_STREAM, AI_NUMERICHOST);
  if (!peer) return Descriptor();
  Descriptor socket = tcp_socket(*peer);
  const bool has_begun = socket && (::connect(socket.get(), peer->ai_addr, peer->ai_addrlen) == 0 ||
                                    errno == EINPROGRESS);
  return has_begun ? std::move(socket) : Descriptor();
}

std::string address_in(const std::string& endpoint) {
  const size_t first = endpoint.find_first_not_of("/[", endpoint.find('/'));
  if (first == std::string::npos) return "";
  return endpoint.substr(first,
                         endpoint.find_last_not_of(']', endpoint.rfind(':') - 1) + 1 - first);
}

}  // namespace edl
