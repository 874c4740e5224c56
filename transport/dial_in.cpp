#include "transport/dial_in.h"

#include <cerrno>
#include <map>
#include <optional>
#include <utility>

#include <zmq.hpp>

#include "transport/keys.h"
#include "transport/tcp_port.h"

// A stream travels as ZeroMQ messages of one piece each, and an empty piece is its end.
namespace edl {
namespace {

constexpr size_t stream_piece_bytes = size_t{1} << 16U;

zmq::socket_t make_stream_socket(zmq::context_t& context, zmq::socket_type type) {
  zmq::socket_t socket(context, type);
  socket.set(zmq::sockopt::linger, 0);
  socket.set(zmq::sockopt::maxmsgsize, static_cast<int64_t>(2 * stream_piece_bytes));
  return socket;
}

/// False, with the cause in errno, when the frame cannot be queued.
bool send_frame(zmq::socket_t& socket, std::string_view frame, int flags = 0) {
  while (zmq_send(socket.handle(), frame.data(), frame.size(), flags | ZMQ_DONTWAIT) < 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

bool receive_frame(zmq::socket_t& socket, zmq::message_t& frame) {
  while (zmq_msg_recv(frame.handle(), socket.handle(), ZMQ_DONTWAIT) < 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

class CallerStream final : public ByteStream {
 public:
  CallerStream(const wire::LinkKeys& keys, const std::string& endpoint, const std::string& caller) {
    // Long enough for the reader to see the end of a connection before there is another.
    constexpr int redial_milliseconds = 500;
    constexpr const char* events_endpoint = "inproc://events";
    socket_.set(zmq::sockopt::routing_id, caller);
    socket_.set(zmq::sockopt::ipv6, endpoint.starts_with("tcp://["));
    socket_.set(zmq::sockopt::reconnect_ivl, redial_milliseconds);
    present_keys(socket_.handle(), keys);
    if (zmq_socket_monitor(socket_.handle(), events_endpoint, ZMQ_EVENT_DISCONNECTED) != 0) {
      throw_errno("cannot watch", "a socket");
    }
    disconnections_.connect(events_endpoint);
    socket_.connect(endpoint);
  }
  ~CallerStream() override { zmq_socket_monitor(socket_.handle(), nullptr, 0); }

  size_t write(std::string_view bytes) override {
    const std::string_view piece = bytes.substr(0, stream_piece_bytes);
    return !has_ended_ && send_frame(socket_, piece) ? piece.size() : 0;
  }

  bool read(std::string& text) override {
    zmq::message_t frame;
    while (receive_frame(disconnections_, frame)) has_ended_ |= was_answered_;
    while (!has_ended_ && receive_frame(socket_, frame)) {
      was_answered_ = true;
      has_ended_ = frame.empty();
      text += frame.to_string_view();
    }
    return !has_ended_;
  }

  void close_output() override { send_frame(socket_, ""); }

  [[nodiscard]] int descriptor() const { return socket_.get(zmq::sockopt::fd); }

 private:
  zmq::context_t context_;
  zmq::socket_t socket_ = make_stream_socket(context_, zmq::socket_type::dealer);
  zmq::socket_t disconnections_ = make_stream_socket(context_, zmq::socket_type::pair);
  bool was_answered_ = false;
  bool has_ended_ = false;
};

}  // namespace

struct DialInPort::State {
  struct Caller {
    std::string unread;
    bool has_dialled = false;
    bool has_ended = false;
  };

  explicit State(const wire::LinkKeys& keys) : authenticator(context.handle(), keys) {}

  bool send(const std::string& caller, std::string_view piece) {
    return send_frame(socket, caller, ZMQ_SNDMORE) && send_frame(socket, piece);
  }

  void receive() {
    for (zmq::message_t name, piece; receive_frame(socket, name);) {
      while (receive_frame(socket, piece) && piece.more()) {
      }
      const auto found = callers.find(name.to_string());
      if (found == callers.end()) {
        send(name.to_string(), "");
        continue;
      }
      Caller& caller = found->second;
      caller.has_dialled = true;
      caller.has_ended |= piece.empty();
      if (!caller.has_ended) caller.unread += piece.to_string_view();
    }
  }

  zmq::context_t context;
  Authenticator authenticator;
  zmq::socket_t socket = make_stream_socket(context, zmq::socket_type::router);
  std::string endpoint;
  std::map<std::string, Caller> callers;
};

class DialInPort::Stream final : public ByteStream {
 public:
  Stream(State& port, std::string name)
      : port_(port), name_(std::move(name)), caller_(port.callers[name_]) {}
  ~Stream() override {
    close_output();
    port_.callers.erase(name_);
  }

  // Only a failed write shows that the caller's connection has closed.
  size_t write(std::string_view bytes) override {
    if (!caller_.has_dialled || caller_.has_ended) return 0;
    const std::string_view piece = bytes.substr(0, stream_piece_bytes);
    if (port_.send(name_, piece)) return piece.size();
    caller_.has_ended = errno == EHOSTUNREACH;
    return 0;
  }

  bool read(std::string& text) override {
    port_.receive();
    text += std::exchange(caller_.unread, {});
    return !caller_.has_ended;
  }

  void close_output() override { port_.send(name_, ""); }

 private:
  State& port_;
  std::string name_;
  State::Caller& caller_;
};

DialInPort::DialInPort(const wire::LinkKeys& keys, const std::string& address, PortRange ports)
    : state_(std::make_unique<State>(keys)) {
  state_->socket.set(zmq::sockopt::router_mandatory, true);
  demand_keys(state_->socket.handle(), keys);
  state_->endpoint = bind_tcp_port(state_->socket.handle(), address, ports);
}

DialInPort::~DialInPort() = default;

const std::string& DialInPort::endpoint() const { return state_->endpoint; }

int DialInPort::descriptor() const { return state_->socket.get(zmq::sockopt::fd); }

std::unique_ptr<ByteStream> DialInPort::expect(const std::string& caller) {
  return std::make_unique<Stream>(*state_, caller);
}

DialledStream dial(const wire::LinkKeys& keys, const std::string& endpoint,
                   const std::string& caller) {
  auto stream = std::make_unique<CallerStream>(keys, endpoint, caller);
  const int descriptor = stream->descriptor();
  return {.stream = std::move(stream), .descriptor = descriptor};
}

}  // namespace edl
