// Carries a process's messages over sockets, or over a shared-memory link to a parameter server on
// the same host. The two ends set up a link by exchanging `Attach` messages. In a shared pull, one
// worker receives a remote server's dense weights, and the others on its host copy from it.
// The arena is the allocator whose buffers the host's other processes can read in place.
#include "transport/transport.h"

#include <algorithm>
#include <array>

#include <sched.h>

namespace edl {
namespace {

constexpr Seconds longest_spin{0.008};
constexpr std::chrono::milliseconds first_spin_pause{10};
constexpr std::chrono::milliseconds longest_spin_pause{2000};
/// Polling the sockets takes several system calls, so a busy shared link gets priority.
constexpr int turns_between_socket_checks = 16;

Instant steady_now() { return std::chrono::steady_clock::now().time_since_epoch(); }

}  // namespace

Transport::Transport(TransportOptions options, Arena& arena)
    : options_(std::move(options)),
      arena_(arena),
      sockets_(options_.self, arena, options_.sockets),
      pull_client_(options_.run, options_.self, options_.host, arena, socket_send()),
      pull_server_(options_.run, options_.self, socket_send()) {}

SocketSend Transport::socket_send() {
  return [this](NodeId peer, Message message) { sockets_.send(peer, std::move(message)); };
}

void Transport::connect(const wire::Peer& peer) {
  sockets_.connect(node_of(peer), peer.endpoint());
  if (!options_.shared_memory || peer.kind() != wire::SERVER) return;
  if (peer.host() != options_.host) {
    // The arena has no memory mapping where shared memory is unavailable.
    if (arena_.mapping() != nullptr) pull_client_.add_server(node_of(peer));
  } else if (std::unique_ptr<SharedLink> link = SharedLink::offer(options_.run, arena_)) {
    introduce(node_of(peer), *link);
    links_[node_of(peer)] = std::move(link);
  }
}

void Transport::introduce(NodeId peer, const SharedLink& link) {
  Message message;
  message.header.set_run(options_.run);
  message.header.set_sender(static_cast<uint64_t>(options_.self));
  *message.header.mutable_attach() = link.introduction(wake_pipe_);
  sockets_.send(peer, std::move(message));
}

void Transport::take_attach(const Message& message) {
  if (!options_.shared_memory || message.header.run() != options_.run) return;
  const wire::Attach& attach = message.header.attach();
  const auto known = links_.find(message.sender());
  if (known != links_.end()) {
    if (!known->second->is_attached() && !known->second->finish_attaching(attach))
      links_.erase(known);
  } else if (attach.has_rings()) {  // Only an offer carries the link's ring buffers.
    if (std::unique_ptr<SharedLink> link = SharedLink::accept(options_.run, arena_, attach)) {
      introduce(message.sender(), *link);
      links_[message.sender()] = std::move(link);
    }
  }
}

// Handles one step of a shared pull. Returns the ordinary message that results from it, if any.
std::optional<Message> Transport::take_shared_pull(const wire::SharedPull& note,
                                                   const Message& message) {
  switch (note.kind()) {
    case wire::SharedPull::ASK:        // A worker's pull, which may be answered by a local copy.
    case wire::SharedPull::ASK_WHOLE:  // A worker's pull, whose answer must carry the weights.
      return pull_server_.unwrap_pull(message.sender(), note);
    case wire::SharedPull::PUBLISHED:  // A worker says where its host can copy the weights from.
      pull_server_.take_published(message.sender(), note, steady_now());
      return std::nullopt;
    default:
      return pull_client_.take(note, message);
  }
}

void Transport::disconnect(NodeId peer) {
  links_.erase(peer);
  pull_client_.forget(peer);
  pull_server_.forget(peer);
  sockets_.disconnect(peer);
}

void Transport::send(NodeId peer, Message message) {
  const auto link = links_.find(peer);
  if (link != links_.end() && link->second->send(message)) {
    // If a prompt answer is expected, the next `receive` busy-waits before it sleeps.
    answer_is_near_ = options_.expects_answers;
  } else if (!pull_client_.send(peer, message) && !pull_server_.send(peer, message, steady_now())) {
    sockets_.send(peer, std::move(message));
  }
}

// Wakes each sleeping peer that was sent messages over a link, once for the whole batch.
void Transport::flush() {
  for (const auto& [peer, link] : links_) link->flush();
}

void Transport::tick() {
  // A loan is a buffer in the other end's arena that this process reads in place.
  for (const auto& [peer, link] : links_) link->return_loans();
  pull_server_.tick(steady_now());
}

// Sets how long `receive` spins (busy-waits) for an answer. `time` is how long this process's last
// computation took: the longer a worker computes a step, the longer the server takes to apply it.
// Spinning pays because an idle core is slow to wake, and the kernel then tends to put two busy
// threads together on another core.
void Transport::note_work_duration(Seconds time) {
  constexpr double decay = 0.9;
  spin_time_ = std::clamp(std::max(2 * time, decay * spin_time_), shortest_spin, longest_spin);
}

void Transport::check_sockets_next() { turns_without_sockets_ = turns_between_socket_checks; }

bool Transport::has_shared_messages() const {
  return std::ranges::any_of(links_,
                             [](const auto& entry) { return entry.second->has_messages(); });
}

// The wait also ends when the file `descriptor`, unless it is negative, becomes readable.
std::vector<Message> Transport::receive(Seconds timeout, int descriptor) {
  std::vector<Message> messages;
  read_links(messages);
  if (messages.empty() && timeout > Seconds::zero() && answer_is_near_) {
    spin(timeout, messages);
  }
  if (messages.empty() && timeout > Seconds::zero()) {
    for (const auto& [peer, link] : links_) link->set_sleeping(true);
    read_sockets(has_shared_messages() ? Seconds::zero() : timeout, descriptor, messages);
    for (const auto& [peer, link] : links_) link->set_sleeping(false);
    read_links(messages);
  } else if (links_.empty() || ++turns_without_sockets_ >= turns_between_socket_checks) {
    read_sockets(Seconds::zero(), descriptor, messages);
  }
  return messages;
}

// Yielding lets the server run on this core, which is where the kernel tends to wake it. But a
// yield to some other busy program costs a whole time slice, and then sleeping is quicker. So after
// a slow yield, spinning is paused, for longer if it keeps happening.
void Transport::spin(Seconds timeout, std::vector<Message>& messages) {
  const auto start = std::chrono::steady_clock::now();
  if (start < next_spin_) return;
  auto now = start;
  for (int turn = 1; messages.empty() && now - start < std::min(timeout, spin_time_); ++turn) {
    ::sched_yield();
    const auto before = std::exchange(now, std::chrono::steady_clock::now());
    if (now - before > spin_time_) {
      const bool recurs = before - next_spin_ < 2 * spin_pause_;
      spin_pause_ = recurs ? std::min(2 * spin_pause_, longest_spin_pause) : first_spin_pause;
      next_spin_ = now + spin_pause_;
    }
    read_links(messages);
    if (messages.empty() && turn % (4 * turns_between_socket_checks) == 0) {
      read_sockets(Seconds::zero(), -1, messages);
    }
  }
  answer_is_near_ = !messages.empty();
}

void Transport::read_links(std::vector<Message>& messages) {
  for (const auto& [peer, link] : links_) {
    while (std::optional<Message> message = link->receive())
      messages.push_back(std::move(*message));
  }
}

void Transport::read_sockets(Seconds timeout, int descriptor, std::vector<Message>& messages) {
  turns_without_sockets_ = 0;
  const std::array descriptors = {wake_pipe_.read_fd(), descriptor};
  // A poll with a zero timeout does not drain the wake pipe. If it did, the caller might go on to
  // sleep and miss the wake-up.
  const bool sleeps = timeout > Seconds::zero();
  const size_t watched = descriptor < 0 ? 1 : 2;
  const std::vector<bool> readable =
      sockets_.wait(std::span(descriptors).first(sleeps ? watched : 0), timeout);
  if (sleeps && readable[0]) wake_pipe_.drain();
  for (Message& message : sockets_.receive()) {
    if (message.header.has_attach()) {
      take_attach(message);
    } else if (const std::optional<wire::SharedPull> note = shared_pull_in(message, options_.run)) {
      if (std::optional<Message> carried = take_shared_pull(*note, message))
        messages.push_back(std::move(*carried));
    } else {
      messages.push_back(std::move(message));
    }
  }
}

}  // namespace edl
