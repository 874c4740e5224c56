#pragma once

#include <memory>
#include <string>

#include <netdb.h>

namespace edl {

using AddressList = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

/// The socket addresses of a host and a numeric port, or null. With AI_NUMERICHOST among the flags
/// the host must be numeric too, so the call never waits for a name server.
inline AddressList look_up_addresses(const std::string& host, const std::string& port,
                                     int socket_type, int flags = 0) {
  const addrinfo wanted{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = socket_type};
  addrinfo* found = nullptr;
  if (::getaddrinfo(host.c_str(), port.c_str(), &wanted, &found) != 0) found = nullptr;
  return {found, ::freeaddrinfo};
}

}  // namespace edl
