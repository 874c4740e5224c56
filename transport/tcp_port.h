#pragma once

#include <string>

#include "core/job/cluster_options.h"

namespace edl {

/// Binds a ZeroMQ socket to the first free port of the range, and returns its endpoint. Throws an
/// IoError.
std::string bind_tcp_port(void* socket, const std::string& address, PortRange ports);

}  // namespace edl
