#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "core/runtime/time.h"
#include "transport/shared_pull.h"

namespace edl {

/// Lets the workers of one host share one transfer when they pull (request) a parameter server's
/// dense weights. The server sends the weights to one worker per host, the publisher, which puts
/// them in shared memory. Answers to the host's other workers are held until they can copy from
/// there. If the publisher is late or leaves, they get whole answers, which include the weights.
/// This class reads no clock.
class SharedPullServer {
 public:
  /// Smaller weights are not shared: sending them takes less than the round trip that sharing adds.
  static constexpr size_t least_shared_bytes = size_t{64} << 10U;

  SharedPullServer(uint64_t run, NodeId self, SocketSend send);

  /// `note` is a worker's message that wraps a pull and names the worker's host. Returns the pull,
  /// for the parameter server to answer.
  [[nodiscard]] Message unwrap_pull(NodeId worker, const wire::SharedPull& note);
  /// Takes a publisher's report of where the weights lie in its shared memory.
  void take_published(NodeId worker, const wire::SharedPull& note, Instant now);

  /// Sends or holds `answer`. Returns false if it cannot be shared, and the caller must send it.
  [[nodiscard]] bool send(NodeId worker, const Message& answer, Instant now);

  void tick(Instant now);
  void forget(NodeId worker);

 private:
  /// The last weights that a worker was told to publish.
  struct Publication {
    uint64_t serial = 0;  // The `serial_` of those weights.
    Instant sent_at{};
    Instant due{};                         // The held answers are sent at this time at the latest.
    std::optional<wire::BlobPlace> place;  // Where the weights lie in the worker's shared memory.
    std::map<NodeId, Message> held_answers;
  };
  struct HostWorker {
    /// The request number of the worker's latest pull, unless that pull wants a whole answer.
    std::optional<uint64_t> shared_request;
    Publication publication;
  };
  struct Host {
    std::map<NodeId, HostWorker> workers;
    std::optional<Seconds> transfer_time;  // How long a publication has lately taken.
  };

  [[nodiscard]] Host* host_of(NodeId worker);
  /// The worker from which the host's other workers can copy the latest weights, now or soon.
  [[nodiscard]] std::optional<NodeId> publisher_on(const Host& host, Instant now) const;
  void send_to_publish(Host& host, NodeId worker, const Message& answer, Instant now);
  void send_place(NodeId worker, const Message& answer, const Publication& publication);
  /// Sends the held answers: with the publication's place if it has one, and else whole.
  void release(Publication& publication);

  uint64_t run_;  // The training run's id.
  NodeId self_;
  SocketSend send_;
  std::map<std::string, Host> hosts_;
  std::map<NodeId, std::string> host_names_;  // Has exactly the workers in `hosts_`.
  /// The latest weights sent. Keeping them alive lets new weights be recognised by their address.
  Blob weights_;
  uint64_t serial_ = 0;  // Rises whenever `weights_` changes.
};

}  // namespace edl
