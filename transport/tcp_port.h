// TCP sockets that never block. An endpoint is written `tcp://192.0.2.1:80` or `tcp://[::1]:80`.
#pragma once

#include <string>

#include "core/base/descriptor.h"
#include "core/job/cluster_options.h"

namespace edl {

struct TcpPort {
  Descriptor socket;
  std::string endpoint;
};

/// Listens on the first free port of the range. `address` is numeric. Throws an IoError.
TcpPort open_tcp_port(const std::string& address, PortRange ports);

/// Accepts the next pending connection. On failure, returns an empty Descriptor and sets errno.
Descriptor accept_tcp(const Descriptor& port);

/// Begins to connect. A failure shows as an empty Descriptor, or later as a failed read or write.
Descriptor dial_tcp(const std::string& endpoint);

/// `tcp://[::1]:80` gives `::1`.
std::string address_in(const std::string& endpoint);

}  // namespace edl
