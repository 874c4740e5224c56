#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "transport/published_blob.h"
#include "transport/shared_pull.h"

namespace edl {

/// A worker's end of the pulls that it shares with the other workers of its host.
class SharedPullClient {
 public:
  /// After a copy has failed, so many further pulls ask for whole answers. A host on which copies
  /// always fail then seldom waits for one.
  static constexpr int whole_pulls_after_failure = 16;

  SharedPullClient(uint64_t run, NodeId self, std::string host, Arena& arena, SocketSend send);

  /// Pulls of dense weights from this server are shared from now on.
  void add_server(NodeId server) { servers_.try_emplace(server); }
  void forget(NodeId server) { servers_.erase(server); }

  /// False if the message is no such pull, and so must be sent as it is.
  [[nodiscard]] bool send(NodeId server, const Message& message);
  /// Takes a PUBLISH or a COPY, and returns the answer for the role if it has the weights.
  [[nodiscard]] std::optional<Message> take(const wire::SharedPull& note, const Message& message);

 private:
  struct ServerState {
    wire::Envelope pull;  // The latest.
    int whole_pulls_left = 0;
    std::optional<PublishedBlob> published;  // Until newer weights come.
    uint64_t published_serial = 0;
  };

  void ask(NodeId server, const ServerState& state);
  void publish(NodeId server, ServerState& state, uint64_t serial, const Blob& weights);

  uint64_t run_;
  NodeId self_;
  std::string host_;
  Arena& arena_;
  SocketSend send_;
  std::map<NodeId, ServerState> servers_;
};

}  // namespace edl
