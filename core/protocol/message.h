// core/protocol: the messages between processes, the limits on their values, and which shard holds
// which weights. It defines data, and sends nothing.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/base/blob.h"
#include "core/protocol/messages.pb.h"

namespace edl {

/// Identifies one process. A replacement process gets a new id.
enum class NodeId : uint64_t {};

/// The supervisor is the process that starts and restarts all the others.
inline constexpr NodeId supervisor_node{1};

inline NodeId node_of(const wire::Peer& peer) { return NodeId{peer.node()}; }

/// Returns "master", "server", "replica" or "worker".
std::string kind_name(wire::Kind kind);

/// For example "the master", "worker 3".
std::string peer_name(const wire::Peer& peer);

/// For example "master.log", "worker-3.log".
std::string log_name(const wire::Peer& peer);

struct Message {
  wire::Envelope header;
  std::vector<Blob> frames;  // Tensors and other bulk bytes that travel beside the header.

  [[nodiscard]] NodeId sender() const { return NodeId{header.sender()}; }

  /// The total size of the frames, in bytes.
  [[nodiscard]] int64_t payload_bytes() const;
};

}  // namespace edl
