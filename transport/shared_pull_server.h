#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "core/runtime/time.h"
#include "transport/shared_pull.h"

namespace edl {

/// A server's end of shared pulls. It sends the dense weights to one worker of each host, the
/// publisher, and holds the answers to that host's others until they can copy from it. If the
/// publisher is late or leaves, they get whole answers. It reads no clock.
class SharedPullServer {
 public:
  /// Smaller weights cross a link sooner than the round trip that sharing adds.
  static constexpr size_t least_shared_bytes = size_t{64} << 10U;

  SharedPullServer(uint64_t run, NodeId self, SocketSend send);

  /// Takes an ASK or an ASK_WHOLE, and returns the pull for the role.
  [[nodiscard]] Message take_ask(NodeId worker, const wire::SharedPull& note);
  void take_published(NodeId worker, const wire::SharedPull& note, Instant now);

  /// False if the message is no answer that can be shared, and so must be sent as it is.
  [[nodiscard]] bool send(NodeId worker, const Message& answer, Instant now);

  void tick(Instant now);
  void forget(NodeId worker);

 private:
  /// The last weights that a worker was told to publish.
  struct Publication {
    uint64_t serial = 0;
    Instant sent_at{};
    Instant due{};  // No answer is held for it any longer than this.
    std::optional<wire::BlobPlace> place;
    std::map<NodeId, Message> held_answers;
  };
  struct HostWorker {
    std::optional<uint64_t> shared_request;  // Its latest pull, unless that wants a whole answer.
    Publication publication;
  };
  struct Host {
    std::map<NodeId, HostWorker> workers;
    std::optional<Seconds> transfer_time;  // How long a publication has lately taken.
  };

  [[nodiscard]] Host* host_of(NodeId worker);
  /// The worker from which the host's others can copy the latest weights, now or soon.
  [[nodiscard]] std::optional<NodeId> publisher_on(const Host& host, Instant now) const;
  void send_to_publish(Host& host, NodeId worker, const Message& answer, Instant now);
  void send_place(NodeId worker, const Message& answer, const Publication& publication);
  /// Sends the held answers: with the publication's place if it has one, and else whole.
  void release(Publication& publication);

  uint64_t run_;
  NodeId self_;
  SocketSend send_;
  std::map<std::string, Host> hosts_;
  std::map<NodeId, std::string> host_names_;  // Has exactly the workers in `hosts_`.
  Blob weights_;  // The latest that were sent. While they are held, no others have their address.
  uint64_t serial_ = 0;  // Of `weights_`.
};

}  // namespace edl
