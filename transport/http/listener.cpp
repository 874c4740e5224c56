#include "transport/http/listener.h"

#include <array>
#include <cerrno>
#include <cstring>
#include <limits>
#include <memory>
#include <system_error>

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>

#include "core/base/error.h"
#include "core/base/text.h"

namespace edl {
namespace {

const char* hint_on_binding(int error) {
  if (error == EADDRINUSE)
    return "stop what listens there, or name another port; 0 is any free one";
  if (error == EACCES) return "name a port above 1023";
  return "name an address of this host";
}

}  // namespace

ListenAddress::ListenAddress(const std::string& host, int64_t port) {
  if (port < 0 || port > std::numeric_limits<uint16_t>::max()) {
    throw command_error(fmt::format("there is no port {}", port),
                        "name one from 1 to 65535, or 0 for any free one");
  }
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  const std::string name = bracketed ? host.substr(1, host.size() - 2) : host;
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  const int error = ::getaddrinfo(name.c_str(), std::to_string(port).c_str(), &hints, &list);
  if (error != 0) {
    throw command_error(
        fmt::format("cannot listen on {}: {}", backticked(host), lowercase(::gai_strerror(error))),
        "name an address of this host, or 0.0.0.0 for all of them");
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(list, ::freeaddrinfo);
  // If a host name has several addresses, prefer IPv4, which more clients can reach.
  const addrinfo* chosen = list;
  while (chosen != nullptr && chosen->ai_family != AF_INET) chosen = chosen->ai_next;
  if (chosen == nullptr) chosen = list;
  size_ = chosen->ai_addrlen;
  std::memcpy(&address_, chosen->ai_addr, size_);
}

bool ListenAddress::is_loopback() const {
  const std::string numeric = host();
  return numeric == "::1" || numeric.starts_with("127.") || numeric.starts_with("::ffff:127.");
}

std::string ListenAddress::host() const {
  std::array<char, NI_MAXHOST> numeric{};
  ::getnameinfo(reinterpret_cast<const sockaddr*>(&address_), size_, numeric.data(), numeric.size(),
                nullptr, 0, NI_NUMERICHOST);
  return numeric.data();
}

int ListenAddress::port() const {
  sockaddr_in as_ipv4{};  // An IPv6 address has its port in the same place.
  std::memcpy(&as_ipv4, &address_, sizeof as_ipv4);
  return ntohs(as_ipv4.sin_port);
}

std::string ListenAddress::text() const {
  return address_.ss_family == AF_INET6 ? fmt::format("[{}]:{}", host(), port())
                                        : fmt::format("{}:{}", host(), port());
}

Listener::Listener(const ListenAddress& address)
    : address_(address),
      socket_(::socket(address.address_.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
  auto* raw = reinterpret_cast<sockaddr*>(&address_.address_);
  // With SO_REUSEADDR, a restarted server need not wait for its old connections to expire.
  const int on = 1;
  if (socket_ && ::setsockopt(socket_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
      ::bind(socket_.get(), raw, address_.size_) == 0 && ::listen(socket_.get(), SOMAXCONN) == 0 &&
      ::getsockname(socket_.get(), raw, &address_.size_) == 0) {
    return;
  }
  const int error = errno;
  throw UserError({.code = "cannot_listen",
                   .message = fmt::format("cannot listen on {}: {}", address.text(),
                                          lowercase(std::generic_category().message(error))),
                   .hint = hint_on_binding(error)});
}

}  // namespace edl
