// Resolves host names, finds this host's address on the route to a peer, and tests whether a TCP
// port can be reached.
#include "transport/launch/addresses.h"

#include <array>
#include <cerrno>
#include <system_error>

#include <netdb.h>
#include <sys/socket.h>

#include "core/base/descriptor.h"
#include "transport/address_lookup.h"

namespace edl {
namespace {

constexpr const char* placeholder_port = "9";  // Nothing is sent to it.
constexpr timeval connect_timeout{.tv_sec = 4};

std::optional<std::string> numeric_text(const sockaddr* address, socklen_t length) {
  std::array<char, NI_MAXHOST> text{};
  if (::getnameinfo(address, length, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) != 0) {
    return std::nullopt;
  }
  return text.data();
}

Descriptor socket_for(const addrinfo& peer) {
  return Descriptor(::socket(peer.ai_family, peer.ai_socktype | SOCK_CLOEXEC, 0));
}

}  // namespace

std::optional<std::string> resolve_address(const std::string& name) {
  const AddressList found = look_up_addresses(name, placeholder_port, SOCK_STREAM);
  return found ? numeric_text(found->ai_addr, found->ai_addrlen) : std::nullopt;
}

// Connecting a UDP socket sends nothing, but makes the kernel choose a route and a local address.
std::optional<std::string> own_address_towards(const std::string& peer) {
  const AddressList found = look_up_addresses(peer, placeholder_port, SOCK_DGRAM);
  if (!found) return std::nullopt;
  const Descriptor socket = socket_for(*found);
  sockaddr_storage storage{};
  auto* own = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = sizeof storage;
  if (::connect(socket.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      ::getsockname(socket.get(), own, &length) != 0) {
    return std::nullopt;
  }
  return numeric_text(own, length);
}

bool is_loopback(const std::string& address) {
  return address.starts_with("127.") || address == "::1";
}

std::optional<std::string> why_unreachable(const std::string& address, int port) {
  const AddressList found = look_up_addresses(address, std::to_string(port), SOCK_STREAM);
  if (!found) return "it is no address";
  const Descriptor socket = socket_for(*found);
  ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &connect_timeout, sizeof connect_timeout);
  if (::connect(socket.get(), found->ai_addr, found->ai_addrlen) == 0) return std::nullopt;
  return std::generic_category().message(errno == EINPROGRESS ? ETIMEDOUT : errno);
}

// A refused connection proves that there is a route.
std::optional<std::string> why_no_route(const std::string& address, int port) {
  std::optional<std::string> cause = why_unreachable(address, port);
  if (cause == std::generic_category().message(ECONNREFUSED)) return std::nullopt;
  return cause;
}

}  // namespace edl
