// Finds hosts' addresses, as numeric IPv4 or IPv6 text, and tests whether they can be reached.
#pragma once

#include <optional>
#include <string>

namespace edl {

/// The first address that a host name resolves to. A numeric address resolves to itself.
std::optional<std::string> resolve_address(const std::string& name);

/// This host's address on its route to `peer`, a name or an address. Nothing is sent. The routing
/// table is asked because a host's own name often resolves to 127.0.1.1, and its first interface
/// may be a container bridge.
std::optional<std::string> own_address_towards(const std::string& peer);

bool is_loopback(const std::string& address);

/// Why no TCP connection can be made within a few seconds, or nothing if one can.
std::optional<std::string> why_unreachable(const std::string& address, int port);
/// Like `why_unreachable`, but a refused connection counts as success, since it proves a route.
std::optional<std::string> why_no_route(const std::string& address, int port);

}  // namespace edl
