#include "transport/tcp_port.h"

#include <cerrno>

#include <fmt/core.h>
#include <zmq.hpp>

namespace edl {

std::string bind_tcp_port(void* socket, const std::string& address, PortRange ports) {
  zmq::socket_ref listener(zmq::from_handle, socket);
  const bool is_ipv6 = address.find(':') != std::string::npos;
  listener.set(zmq::sockopt::ipv6, is_ipv6);
  for (int port = ports.first; port <= ports.last; ++port) {
    const std::string endpoint = fmt::format("tcp://{}:{}", is_ipv6 ? "[" + address + "]" : address,
                                             port == 0 ? "*" : std::to_string(port));
    if (zmq_bind(socket, endpoint.c_str()) == 0) return listener.get(zmq::sockopt::last_endpoint);
    if (errno != EADDRINUSE) throw_errno("cannot listen on", address);
  }
  throw IoError(fmt::format("no port from {} to {} is free on {}; widen `cluster.port_range`",
                            ports.first, ports.last, address));
}

}  // namespace edl
