// A process's connections: ZeroMQ sockets within a host, and TCP links between hosts. A message
// that cannot be queued is dropped. A ZeroMQ message is sent in parts, its tensors cut into chunks.
#include "transport/sockets.h"

#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <map>
#include <set>

#include <fmt/core.h>
#include <unistd.h>
#include <zmq.hpp>

#include "transport/framing.h"
#include "transport/random_number.h"
#include "transport/tcp_links.h"

namespace edl {
namespace {

constexpr int max_messages_per_turn = 64;
constexpr int listen_backlog = 4096;
/// One socket for each shard of the largest job, and room for closed ones, which ZeroMQ frees
/// later.
constexpr int max_sockets = 4 * max_workers;

std::string routing_id(NodeId node) { return std::to_string(static_cast<uint64_t>(node)); }

/// Retries `call` on EINTR. A signal can interrupt a ZeroMQ call even when it would not block.
template <typename Call>
auto despite_signals(const Call& call) {
  while (true) {
    try {
      return call();
    } catch (const zmq::error_t& error) {
      if (error.num() != EINTR) throw IoError(fmt::format("a socket failed: {}", error.what()));
    }
  }
}

/// The chunks of one message, for as long as a socket's queue holds any of them.
struct QueuedTensors {
  std::vector<Blob> chunks;
  int64_t bytes = 0;
  std::optional<uint64_t> request;  // The request's number. Set if the message may be resent.
};

zmq::message_t without_copy(const Blob& chunk, const std::shared_ptr<QueuedTensors>& owner) {
  using Owner = std::shared_ptr<QueuedTensors>;
  return {chunk.data(), chunk.size(),
          [](void* /*data*/, void* kept) { delete static_cast<Owner*>(kept); }, new Owner(owner)};
}

/// Tracks `tensors` as queued. Returns false when the queue is full, or still holds a message with
/// the same request number: on a slow link, repeats would otherwise crowd out the answer to the
/// original request.
bool join_queue(std::vector<std::weak_ptr<QueuedTensors>>& queue,
                const std::shared_ptr<QueuedTensors>& tensors, int64_t max_bytes) {
  std::erase_if(queue, [](const std::weak_ptr<QueuedTensors>& sent) { return sent.expired(); });
  int64_t bytes = 0;
  for (const std::weak_ptr<QueuedTensors>& entry : queue) {
    const std::shared_ptr<QueuedTensors> waiting = entry.lock();
    if (!waiting) continue;
    if (tensors->request && waiting->request == tensors->request) return false;
    bytes += waiting->bytes;
  }
  if (bytes > max_bytes) return false;
  queue.push_back(tensors);
  return true;
}

void send_parts(zmq::socket_t& socket, std::vector<zmq::message_t>& parts) {
  for (zmq::message_t& part : parts) {
    const auto more = &part == &parts.back() ? zmq::send_flags::none : zmq::send_flags::sndmore;
    if (!despite_signals([&] { return socket.send(part, more | zmq::send_flags::dontwait); }))
      return;
  }
}

std::vector<zmq::message_t> receive_parts(zmq::socket_t& socket) {
  std::vector<zmq::message_t> parts;
  do {
    zmq::message_t& part = parts.emplace_back();
    if (!despite_signals([&] { return socket.recv(part, zmq::recv_flags::dontwait); })) return {};
  } while (parts.back().more());
  return parts;
}

}  // namespace

struct Sockets::State {
  NodeId self;
  Allocator& allocator;
  SocketOptions options;
  zmq::context_t context{ZMQ_IO_THREADS_DFLT, max_sockets};
  zmq::socket_t listener;
  std::map<NodeId, zmq::socket_t> connections;
  std::map<NodeId, std::vector<std::weak_ptr<QueuedTensors>>> queues;
  std::vector<zmq::socket_t*> polled;
  /// One item per socket in `polled`, then the descriptors given to `wait`, then that of `tcp`.
  std::vector<zmq::pollitem_t> items;

  std::optional<TcpLinks> tcp;  // Set from the first use of TCP.
  std::set<NodeId> tcp_peers;   // Peers that were dialled over TCP, or have sent over TCP.

  zmq::socket_t make_socket(zmq::socket_type type) {
    zmq::socket_t socket(context, type);
    socket.set(zmq::sockopt::linger, 0);
    socket.set(zmq::sockopt::maxmsgsize, static_cast<int64_t>(2 * chunk_bytes));
    return socket;
  }

  zmq::socket_t& open_listener() {
    if (listener) return listener;
    listener = make_socket(zmq::socket_type::router);
    listener.set(zmq::sockopt::router_handover, true);
    listener.set(zmq::sockopt::backlog, listen_backlog);
    return listener;
  }

  TcpLinks& open_tcp() {
    if (!options.keys) throw IoError("a link between hosts needs the run's keys");
    return tcp ? *tcp : tcp.emplace(routing_id(self), *options.keys, allocator);
  }

  void receive_over_tcp(std::vector<Message>& messages) {
    if (!tcp) return;
    for (TcpLinks::Arrival& arrival : tcp->take_arrivals()) {
      if (!arrival.message) continue;
      tcp_peers.insert(NodeId{std::strtoull(arrival.peer.c_str(), nullptr, 10)});
      messages.push_back(std::move(*arrival.message));
    }
  }
};

Sockets::Sockets(NodeId self, Allocator& allocator, SocketOptions options)
    : state_(new State{.self = self, .allocator = allocator, .options = std::move(options)}) {}

Sockets::~Sockets() = default;

// A Unix socket in the abstract namespace (`@`) leaves no file behind, even after SIGKILL. It has
// no permissions either, so peers are filtered by the user id that the kernel reports.
std::string Sockets::listen() {
  std::string endpoint = fmt::format("ipc://@edl-{}-{:016x}", ::getpid(), random_number());
  despite_signals([&] {
    zmq::socket_t& socket = state_->open_listener();
    const uid_t user = ::geteuid();
    if (zmq_setsockopt(socket.handle(), ZMQ_IPC_FILTER_UID, &user, sizeof user) != 0) {
      throw zmq::error_t();
    }
    socket.bind(endpoint);
  });
  return endpoint;
}

std::string Sockets::listen(const std::string& address, PortRange ports) {
  return state_->open_tcp().listen(address, ports);
}

void Sockets::connect(NodeId peer, const std::string& endpoint) {
  if (endpoint.starts_with("tcp://")) {
    state_->open_tcp().connect(routing_id(peer), endpoint, TcpLinks::Redial::always);
    state_->tcp_peers.insert(peer);
    return;
  }
  despite_signals([&] {
    zmq::socket_t socket = state_->make_socket(zmq::socket_type::dealer);
    socket.set(zmq::sockopt::routing_id, routing_id(state_->self));
    socket.connect(endpoint);
    state_->connections[peer] = std::move(socket);
  });
}

void Sockets::disconnect(NodeId peer) {
  state_->polled.clear();
  state_->connections.erase(peer);
  state_->queues.erase(peer);
  if (state_->tcp_peers.erase(peer) > 0) state_->open_tcp().disconnect(routing_id(peer));
}

void Sockets::send(NodeId peer, Message message) {
  auto tensors = std::make_shared<QueuedTensors>();
  tensors->bytes = message.payload_bytes();
  // A push part, a piece of a gradient sent before the backward pass ends, is never repeated.
  if (!message.header.has_push_part()) tensors->request = message.header.request();
  if (tensors->bytes > 0 &&
      !join_queue(state_->queues[peer], tensors, state_->options.max_queued_bytes))
    return;
  if (state_->tcp_peers.contains(peer)) {
    const uint64_t request = tensors->bytes > 0 ? tensors->request.value_or(0) : 0;
    // The link keeps `tensors` alive while the message is queued, which `join_queue` relies on.
    state_->open_tcp().send(routing_id(peer), std::move(message), std::move(tensors), request);
    return;
  }

  const auto connection = state_->connections.find(peer);
  // A peer that this process did not dial has dialled it, and is reached through the listener.
  const bool is_answer = connection == state_->connections.end();
  if (is_answer && !state_->listener) return;
  Parts content = to_parts(std::move(message));
  tensors->chunks = std::move(content.chunks);
  std::vector<zmq::message_t> parts;
  if (is_answer) parts.emplace_back(routing_id(peer));
  for (const std::string& piece : content.header) parts.emplace_back(piece);
  for (const Blob& chunk : tensors->chunks) parts.push_back(without_copy(chunk, tensors));
  send_parts(is_answer ? state_->listener : connection->second, parts);
}

std::vector<bool> Sockets::wait(std::span<const int> descriptors, Seconds timeout) {
  State& state = *state_;
  state.polled.clear();
  state.items.clear();
  if (state.listener) state.polled.push_back(&state.listener);
  for (auto& [peer, socket] : state.connections) state.polled.push_back(&socket);
  for (zmq::socket_t* socket : state.polled) {
    state.items.push_back({.socket = socket->handle(), .events = ZMQ_POLLIN});
  }
  for (const int descriptor : descriptors) {
    state.items.push_back({.fd = descriptor, .events = ZMQ_POLLIN});
  }
  if (state.tcp) state.items.push_back({.fd = state.tcp->descriptor(), .events = ZMQ_POLLIN});

  const long milliseconds = std::lround(std::ceil(std::max(0.0, timeout.count()) * 1000));
  if (zmq_poll(state.items.data(), static_cast<int>(state.items.size()), milliseconds) < 0 &&
      errno != EINTR) {
    throw_errno("cannot wait for", "sockets");
  }
  std::vector<bool> readable;
  readable.reserve(descriptors.size());
  for (size_t i = 0; i < descriptors.size(); ++i) {
    readable.push_back(state.items[state.polled.size() + i].revents != 0);
  }
  return readable;
}

std::vector<Message> Sockets::receive() {
  State& state = *state_;
  std::vector<Message> messages;
  for (size_t i = 0; i < state.polled.size(); ++i) {
    if (state.items[i].revents == 0) continue;
    const size_t routing_parts = state.polled[i] == &state.listener ? 1 : 0;
    for (int received = 0; received < max_messages_per_turn; ++received) {
      const std::vector<zmq::message_t> parts = receive_parts(*state.polled[i]);
      if (parts.empty()) break;
      std::vector<std::string_view> views;
      for (size_t part = routing_parts; part < parts.size(); ++part) {
        views.push_back(parts[part].to_string_view());
      }
      if (std::optional<Message> message = from_parts(views, state.allocator)) {
        messages.push_back(std::move(*message));
      }
    }
  }
  state.polled.clear();
  state.receive_over_tcp(messages);
  return messages;
}

}  // namespace edl
