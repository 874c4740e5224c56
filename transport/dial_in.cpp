// Byte streams between a listening port and callers that connect to it, such as Kubernetes pods,
// which ssh cannot reach. A stream is cut into pieces, each sent as a message of one frame (a blob
// of data). An empty frame ends the stream.
#include "transport/dial_in.h"

#include <map>
#include <optional>
#include <utility>

#include "transport/tcp_links.h"

namespace edl {
namespace {

constexpr size_t stream_piece_bytes = size_t{1} << 16U;
/// Far below `TcpLink::max_waiting_messages`, beyond which a link drops messages.
constexpr int64_t max_unsent_pieces = 256;
constexpr const char* listener_name = "port";

/// One end of a stream.
class StreamEnd {
 public:
  StreamEnd(TcpLinks& links, std::string peer) : links_(links), peer_(std::move(peer)) {}

  size_t write(std::string_view bytes) {
    if (has_ended_ || bytes.empty() || held_until_sent_.use_count() > max_unsent_pieces) return 0;
    const std::string_view piece = bytes.substr(0, stream_piece_bytes);
    links_.send(peer_, {.frames = {HeapAllocator().copy_of(std::span(piece))}}, held_until_sent_);
    return piece.size();
  }

  void close_output() { links_.send(peer_, {.frames = {Blob()}}); }

  /// `piece` is unset when the peer's connection has ended.
  void take(const std::optional<Message>& piece) {
    has_heard_from_peer_ = true;
    has_ended_ |= !piece || piece->frames.size() != 1 || piece->frames[0].empty();
    if (!has_ended_) unread_.append(piece->frames[0].as<char>().data(), piece->frames[0].size());
  }

  /// Appends what has arrived. Returns false once the stream has ended.
  bool read(std::string& text) {
    text += std::exchange(unread_, {});
    return !has_ended_;
  }

  [[nodiscard]] bool has_heard_from_peer() const { return has_heard_from_peer_; }

 private:
  TcpLinks& links_;
  std::string peer_;
  /// Each unsent piece holds a copy of this pointer, so its use count measures the backlog.
  std::shared_ptr<int> held_until_sent_ = std::make_shared<int>();
  std::string unread_;
  bool has_heard_from_peer_ = false;
  bool has_ended_ = false;
};

class CallerStream final : public ByteStream {
 public:
  CallerStream(const wire::LinkKeys& keys, const std::string& endpoint, const std::string& caller)
      : links_(caller, keys, heap_) {
    links_.connect(listener_name, endpoint, TcpLinks::Redial::never);
  }

  size_t write(std::string_view bytes) override { return end_.write(bytes); }

  bool read(std::string& text) override {
    for (const TcpLinks::Arrival& arrival : links_.take_arrivals()) end_.take(arrival.message);
    return end_.read(text);
  }

  void close_output() override { end_.close_output(); }

  [[nodiscard]] int descriptor() const { return links_.descriptor(); }

 private:
  HeapAllocator heap_;
  TcpLinks links_;
  StreamEnd end_{links_, listener_name};
};

}  // namespace

struct DialInPort::State {
  explicit State(const wire::LinkKeys& keys) : links(listener_name, keys, heap) {}

  void receive() {
    for (const TcpLinks::Arrival& arrival : links.take_arrivals()) {
      if (const auto found = callers.find(arrival.peer); found != callers.end()) {
        found->second->take(arrival.message);
      } else {
        links.disconnect(arrival.peer);
      }
    }
  }

  HeapAllocator heap;
  TcpLinks links;
  std::string endpoint;
  std::map<std::string, StreamEnd*> callers;
};

class DialInPort::Stream final : public ByteStream {
 public:
  Stream(State& port, std::string name)
      : port_(port), name_(std::move(name)), end_(port.links, name_) {
    port_.callers[name_] = &end_;
  }
  ~Stream() override {
    end_.close_output();
    port_.callers.erase(name_);
  }

  size_t write(std::string_view bytes) override {
    return end_.has_heard_from_peer() ? end_.write(bytes) : 0;
  }

  bool read(std::string& text) override {
    port_.receive();
    return end_.read(text);
  }

  void close_output() override { end_.close_output(); }

 private:
  State& port_;
  std::string name_;
  StreamEnd end_;
};

DialInPort::DialInPort(const wire::LinkKeys& keys, const std::string& address, PortRange ports)
    : state_(std::make_unique<State>(keys)) {
  state_->endpoint = state_->links.listen(address, ports);
}

DialInPort::~DialInPort() = default;

const std::string& DialInPort::endpoint() const { return state_->endpoint; }

int DialInPort::descriptor() const { return state_->links.descriptor(); }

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
