// transport: carries messages between processes over sockets and shared memory, and runs the event
// loop of a process's role (master, parameter server or worker). It may use sockets, threads and
// clocks, and knows no particular role.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "transport/arena.h"
#include "transport/shared_link.h"
#include "transport/shared_pull_client.h"
#include "transport/shared_pull_server.h"
#include "transport/sockets.h"
#include "transport/wake_pipe.h"

namespace edl {

struct TransportOptions {
  uint64_t run = 0;  // The random number that every message of this run of the job carries.
  NodeId self{};
  std::string host;
  SocketOptions sockets;
  bool shared_memory = false;
  /// Whether to spin for a moment after sending through shared memory, since an answer is near and
  /// a core that has gone to sleep is slow to wake.
  bool expects_answers = false;
};

/// Carries a process's messages. Sockets connect everyone, and a connection to a server on the same
/// host moves over to shared memory as soon as both ends have mapped it. A remote server's dense
/// weights cross the network once per host: in such a "shared pull", one worker receives them and
/// the host's other workers copy them from its shared memory.
class Transport {
 public:
  /// `arena` allocates this process's buffers in shared memory.
  Transport(TransportOptions options, Arena& arena);

  /// The sockets, to listen on. Messages go through `send` and `receive`.
  [[nodiscard]] Sockets& sockets() { return sockets_; }
  void connect(const wire::Peer& peer);
  void disconnect(NodeId peer);

  void send(NodeId peer, Message message);
  /// Wakes the peers. Called after a batch of sends, so that each peer is woken once.
  void flush();
  /// Tells the peers which of their shared-memory buffers are no longer in use here. On a server,
  /// also sends the weights directly to workers that have waited too long to copy them from the
  /// worker that receives them for their host.
  void tick();
  /// Takes the duration of the role's latest work, which sets how long `receive` spins.
  void note_work_duration(Seconds time);

  /// Waits for messages, for the wake pipe or for input on `descriptor`, but not past the timeout.
  [[nodiscard]] std::vector<Message> receive(Seconds timeout, int descriptor = -1);

  /// Makes the next `receive` poll the sockets. Most calls skip them while shared memory is busy.
  void check_sockets_next();

  /// Lets other threads interrupt `receive`.
  [[nodiscard]] const WakePipe& wake_pipe() const { return wake_pipe_; }

 private:
  static constexpr Seconds shortest_spin{0.001};

  [[nodiscard]] bool has_shared_messages() const;
  void read_links(std::vector<Message>& messages);
  void read_sockets(Seconds timeout, int descriptor, std::vector<Message>& messages);
  void spin(Seconds timeout, std::vector<Message>& messages);
  /// Tells the peer, by socket, how to map this end of a shared-memory link.
  void introduce(NodeId peer, const SharedLink& link);
  /// Handles a peer's offer or acceptance of a shared-memory link.
  void take_attach(const Message& message);
  /// Handles one message of a shared pull. Returns any request or answer to pass on to the role.
  std::optional<Message> take_shared_pull(const wire::SharedPull& note, const Message& message);
  /// A callback that sends by socket, never through shared memory.
  [[nodiscard]] SocketSend socket_send();

  TransportOptions options_;
  Arena& arena_;
  WakePipe wake_pipe_;
  Sockets sockets_;
  std::map<NodeId, std::unique_ptr<SharedLink>> links_;
  SharedPullClient pull_client_;
  SharedPullServer pull_server_;
  bool answer_is_near_ = false;  // Whether `receive` should spin before it sleeps.
  Seconds spin_time_ = shortest_spin;
  std::chrono::steady_clock::time_point next_spin_;  // No spinning before this.
  /// No spinning for this long after a slow sched_yield, which shows that the core has other work.
  std::chrono::milliseconds spin_pause_{};
  int turns_without_sockets_ = 0;  // Calls of `receive` since the sockets were last polled.
};

}  // namespace edl
