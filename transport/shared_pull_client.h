#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "transport/published_blob.h"
#include "transport/shared_pull.h"

namespace edl {

/// The worker's end of a shared pull, by which the workers of one host fetch a parameter server's
/// dense weights over the network only once. The server sends the weights to one worker to PUBLISH
/// in shared memory, and then tells the other workers to COPY them from there.
class SharedPullClient {
 public:
  /// After a COPY has failed, this many further pulls ask the server to send the whole weights over
  /// the network. A host on which copies always fail then seldom loses time trying one.
  static constexpr int whole_pulls_after_failure = 16;

  /// `run` is the id common to a run's processes. `arena` allocates shared memory.
  SharedPullClient(uint64_t run, NodeId self, std::string host, Arena& arena, SocketSend send);

  /// Pulls of dense weights from this server are shared from now on.
  void add_server(NodeId server) { servers_.try_emplace(server); }
  void forget(NodeId server) { servers_.erase(server); }

  /// Returns false if `message` is not a pull of dense weights from an added server. The caller
  /// must then send it unchanged.
  [[nodiscard]] bool send(NodeId server, const Message& message);
  /// Handles a server's PUBLISH or COPY, which `note` holds as parsed from `message`. If that
  /// yields the weights, returns them as an ordinary answer to the worker's pull.
  [[nodiscard]] std::optional<Message> take(const wire::SharedPull& note, const Message& message);

 private:
  struct ServerState {
    wire::Envelope pull;  // The header of the latest pull.
    int whole_pulls_left = 0;
    std::optional<PublishedBlob> published;  // Weights in shared memory, until newer ones come.
    uint64_t published_serial = 0;  // The server's number for them, which rises as they change.
  };

  /// Sends the latest pull to the server.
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
