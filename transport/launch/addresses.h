// Addresses are numeric text, IPv4 or IPv6. A host's own name often leads to 127.0.1.1, and its
// first interface may be a container bridge, so the routing table is asked instead.
#pragma once

#include <optional>
#include <string>

namespace edl {

/// The first address of a name, or the address itself.
std::optional<std::string> resolve_address(const std::string& name);

/// This host's address on its route to `peer`, a name or an address. Nothing is sent.
std::optional<std::string> own_address_towards(const std::string& peer);

bool is_loopback(const std::string& address);

/// Why no TCP connection can be made within a few seconds, or nothing if one can.
std::optional<std::string> why_unreachable(const std::string& address, int port);
/// Like `why_unreachable`, for a port that may have no listener: a refusal shows a route too.
std::optional<std::string> why_no_route(const std::string& address, int port);

}  // namespace edl
