#include "core/protocol/message.h"

#include <fmt/core.h>

#include "core/base/text.h"

namespace edl {

std::string kind_name(wire::Kind kind) { return lowercase(wire::Kind_Name(kind)); }

std::string peer_name(const wire::Peer& peer) {
  if (peer.kind() == wire::MASTER) return "the master";
  return fmt::format("{} {}", kind_name(peer.kind()), peer.index());
}

std::string log_name(const wire::Peer& peer) {
  if (peer.kind() == wire::MASTER) return "master.log";
  return fmt::format("{}-{}.log", kind_name(peer.kind()), peer.index());
}

int64_t Message::payload_bytes() const {
  size_t bytes = 0;
  for (const Blob& frame : frames) bytes += frame.size();
  return static_cast<int64_t>(bytes);
}

}  // namespace edl
