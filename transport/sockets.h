#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/job/cluster_options.h"
#include "core/protocol/message.h"
#include "core/runtime/time.h"

namespace edl {

struct SocketOptions {
  std::optional<wire::LinkKeys> keys;  // The secret that secures TCP links. Required for TCP.
  /// While more bytes than this are queued for a peer, further tensors for that peer are dropped.
  int64_t max_queued_bytes = int64_t{1} << 28;
};

/// A process's connections: ZeroMQ sockets for `ipc://` endpoints, and TCP links for `tcp://`.
/// Nothing here blocks except `wait`, and a message that cannot be queued is dropped.
class Sockets {
 public:
  Sockets(NodeId self, Allocator& allocator, SocketOptions options = {});
  ~Sockets();

  /// Takes connections from this user's processes on this host. Returns the endpoint.
  std::string listen();
  /// Binds to `address`, and takes TCP connections from peers that hold `SocketOptions::keys`.
  std::string listen(const std::string& address, PortRange ports);

  void connect(NodeId peer, const std::string& endpoint);
  void disconnect(NodeId peer);

  /// Sends to a peer that this process has connected to, or that has connected to it.
  void send(NodeId peer, Message message);

  /// Waits until a socket or one of the descriptors is readable, a signal arrives or the time is
  /// up. Returns which descriptors are readable.
  std::vector<bool> wait(std::span<const int> descriptors, Seconds timeout);

  /// Messages from the sockets that the last `wait` found readable.
  [[nodiscard]] std::vector<Message> receive();

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace edl
