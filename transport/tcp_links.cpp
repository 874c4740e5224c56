// A process's TLS connections (links) to named peers on other hosts. One thread serves them all: it
// takes orders from the methods of `TcpLinks`, and hands back arrivals (messages, and the ends of
// connections). The side that dials is the caller. Its first message, the greeting, is its name.
#include "transport/tcp_links.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <exception>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <utility>
#include <variant>

#include <sys/epoll.h>

#include "transport/tcp_link.h"
#include "transport/tcp_port.h"
#include "transport/wake_pipe.h"

namespace edl {
namespace {

using LinkClock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds redial_interval{100};
constexpr std::chrono::seconds handshake_timeout{30};

struct ConnectOrder {
  std::string peer;
  std::string endpoint;
  TcpLinks::Redial redial = TcpLinks::Redial::always;
};
struct DisconnectOrder {
  std::string peer;
};
struct SendOrder {
  std::string peer;
  OutgoingMessage message;
};
struct StopOrder {};
using LinkOrder = std::variant<TcpPort, ConnectOrder, DisconnectOrder, SendOrder, StopOrder>;

/// Hands items from one thread to another. `descriptor()` is readable while items wait.
template <typename Item>
class Mailbox {
 public:
  void add(std::span<Item> items) {
    const std::scoped_lock lock(mutex_);
    if (items_.empty() && !items.empty()) pipe_.wake();
    std::ranges::move(items, std::back_inserter(items_));
  }

  std::vector<Item> take() {
    const std::scoped_lock lock(mutex_);
    if (!items_.empty()) pipe_.drain();
    return std::exchange(items_, {});
  }

  [[nodiscard]] int descriptor() const { return pipe_.read_fd(); }

 private:
  std::mutex mutex_;
  std::vector<Item> items_;
  WakePipe pipe_;
};

}  // namespace

class TcpLinks::Thread {
 public:
  Thread(std::string own_name, const wire::LinkKeys& keys, Allocator& allocator)
      : own_name_(std::move(own_name)), tls_(keys), allocator_(allocator) {
    if (!epoll_ || !watch(orders_.descriptor(), order_event))
      throw_errno("cannot watch", "sockets");
    thread_ = std::jthread([this] { run(); });
  }
  ~Thread() { order(StopOrder{}); }

  void order(LinkOrder order) { orders_.add({&order, 1}); }
  [[nodiscard]] int descriptor() const { return arrivals_.descriptor(); }

  std::vector<Arrival> take_arrivals() {
    std::vector<Arrival> arrivals = arrivals_.take();
    arrivals_were_taken_ = true;
    if (has_failed_) std::rethrow_exception(failure_);
    return arrivals;
  }

 private:
  using LinkId = uint64_t;
  // Reserved ids, for the epoll events of `orders_` and of the listening ports.
  static constexpr LinkId order_event = 0;
  static constexpr LinkId port_event = 1;

  struct Entry {
    TcpLink link;
    std::string peer;      // Empty until a caller has named itself.
    std::string endpoint;  // Empty if the peer is the caller.
    Redial redial = Redial::never;
  };

  void run() {
    sigset_t signals{};
    ::sigfillset(&signals);
    ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    try {
      while (!is_stopping_) poll_once();
    } catch (...) {
      failure_ = std::current_exception();
      has_failed_ = true;
      Arrival wake_up;  // Prompts a call of `take_arrivals`, which rethrows.
      arrivals_.add({&wake_up, 1});
    }
  }

  void poll_once() {
    const bool has_timers = must_accept_ || !deadlines_.empty() || !paused_.empty();
    int wait_ms = has_timers ? redial_interval.count() : -1;
    if (!ready_.empty()) wait_ms = 0;
    std::array<epoll_event, 64> events{};
    const int count = ::epoll_wait(epoll_.get(), events.data(), events.size(), wait_ms);
    for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
      if (event.data.u64 > port_event) ready_.insert(LinkId{event.data.u64});
      must_accept_ |= event.data.u64 == port_event;
    }
    for (LinkOrder& order : orders_.take())
      std::visit([this](auto& given) { carry_out(std::move(given)); }, order);
    if (must_accept_) accept_callers();
    handle_expired_deadlines();
    if (arrivals_were_taken_.exchange(false)) {
      unread_.clear();
      for (const LinkId id : std::exchange(paused_, {})) ready_.insert(id);
    }
    for (const LinkId id : std::exchange(ready_, {})) advance(id);
  }

  /// Edge-triggered: epoll reports a socket again only after a call has found it not ready.
  bool watch(int descriptor, LinkId id) {
    epoll_event event{.events = EPOLLIN | EPOLLOUT | EPOLLET, .data = {.u64 = id}};
    return ::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, descriptor, &event) == 0;
  }

  void carry_out(TcpPort port) {
    if (!watch(port.socket.get(), port_event)) throw_errno("cannot listen on", port.endpoint);
    ports_.push_back(std::move(port.socket));
  }

  void carry_out(ConnectOrder order) {
    if (const auto known = dialled_.find(order.peer); known != dialled_.end())
      remove(known->second);
    const LinkId id = dialled_[order.peer] = ++last_id_;
    Entry& entry = entries_[id];
    entry.peer = std::move(order.peer);
    entry.endpoint = std::move(order.endpoint);
    entry.redial = order.redial;
    dial(id, entry);
  }

  void carry_out(const DisconnectOrder& order) {
    while (const std::optional<LinkId> id = link_to(order.peer)) remove(*id);
  }

  void carry_out(SendOrder order) {
    const std::optional<LinkId> id = link_to(order.peer);
    if (!id) return;
    entries_.at(*id).link.add(std::move(order.message));
    ready_.insert(*id);
  }

  void carry_out(StopOrder /*order*/) { is_stopping_ = true; }

  [[nodiscard]] std::optional<LinkId> link_to(const std::string& peer) const {
    for (const auto* links : {&dialled_, &accepted_}) {
      if (const auto found = links->find(peer); found != links->end()) return found->second;
    }
    return std::nullopt;
  }

  void dial(LinkId id, Entry& entry) {
    deadlines_[id] = LinkClock::now() + redial_interval;
    Descriptor socket = dial_tcp(entry.endpoint);
    if (!socket || !watch(socket.get(), id)) return;
    Message greeting{.frames = {HeapAllocator().copy_of(std::span(own_name_))}};
    entry.link.attach(tls_, std::move(socket), allocator_,
                      OutgoingMessage{.pieces = to_stream_pieces(std::move(greeting))});
    deadlines_[id] = LinkClock::now() + handshake_timeout;
  }

  void accept_callers() {
    must_accept_ = false;
    for (const Descriptor& port : ports_) {
      while (Descriptor socket = accept_tcp(port)) {
        const LinkId id = ++last_id_;
        if (!watch(socket.get(), id)) continue;
        entries_[id].link.attach(tls_, std::move(socket), allocator_, std::nullopt);
        deadlines_[id] = LinkClock::now() + handshake_timeout;
      }
      // Retry after an error such as running out of descriptors, since no new event would come.
      must_accept_ |= errno != EAGAIN;
    }
  }

  void handle_expired_deadlines() {
    std::vector<LinkId> due;
    for (const auto& [id, deadline] : deadlines_) {
      if (deadline <= LinkClock::now()) due.push_back(id);
    }
    for (const LinkId id : due) {
      Entry& entry = entries_.at(id);
      if (entry.link.is_attached()) {
        end_connection(id, entry);
      } else {
        dial(id, entry);
      }
    }
  }

  void advance(LinkId id) {
    const auto found = entries_.find(id);
    if (found == entries_.end()) return;
    Entry& entry = found->second;
    std::vector<Message> messages;
    bool has_more = entry.link.write_some();
    if (unread_[entry.peer] < max_unread_messages) {
      has_more |= entry.link.read_some(messages);
    } else {
      paused_.insert(id);
    }
    if (entry.link.is_established()) deadlines_.erase(id);

    std::vector<Arrival> arrivals;
    for (Message& message : messages) {
      if (!entry.peer.empty()) {
        arrivals.push_back({.peer = entry.peer, .message = std::move(message)});
      } else if (!take_greeting(id, entry, message)) {
        remove(id);
        return;
      }
    }
    unread_[entry.peer] += arrivals.size();
    arrivals_.add(arrivals);
    if (has_more) {
      ready_.insert(id);
    } else if (entry.link.has_ended()) {
      end_connection(id, entry);
    }
  }

  bool take_greeting(LinkId id, Entry& entry, const Message& greeting) {
    if (greeting.frames.size() != 1 || greeting.frames[0].empty()) return false;
    const std::span<const char> name = greeting.frames[0].as<char>();
    entry.peer.assign(name.begin(), name.end());
    if (const auto earlier = accepted_.find(entry.peer); earlier != accepted_.end())
      end_connection(earlier->second, entries_.at(earlier->second));
    accepted_[entry.peer] = id;
    return true;
  }

  void end_connection(LinkId id, Entry& entry) {
    const bool was_established = entry.link.is_established();
    if (was_established && !entry.peer.empty()) {
      Arrival end{.peer = entry.peer};  // An arrival without a message.
      arrivals_.add({&end, 1});
    }
    if (entry.endpoint.empty() || (was_established && entry.redial == Redial::never)) {
      remove(id);
      return;
    }
    entry.link.detach();
    deadlines_[id] = LinkClock::now() + redial_interval;
  }

  void remove(LinkId id) {
    const auto removed = entries_.extract(id);
    (removed.mapped().endpoint.empty() ? accepted_ : dialled_).erase(removed.mapped().peer);
    deadlines_.erase(id);
  }

  Mailbox<LinkOrder> orders_;
  Mailbox<Arrival> arrivals_;
  std::atomic<bool> arrivals_were_taken_ = false;
  std::exception_ptr failure_;  // Set before `has_failed_`.
  std::atomic<bool> has_failed_ = false;

  // Only `thread_` uses the members below.
  std::string own_name_;
  TlsContext tls_;
  Allocator& allocator_;
  Descriptor epoll_{::epoll_create1(EPOLL_CLOEXEC)};
  std::vector<Descriptor> ports_;
  std::map<LinkId, Entry> entries_;
  std::map<std::string, LinkId> dialled_;  // This and `accepted_` are by the peer's name.
  std::map<std::string, LinkId> accepted_;
  std::map<LinkId, LinkClock::time_point> deadlines_;  // To finish a handshake, or to dial again.
  std::set<LinkId> ready_;                             // The links that may make progress now.
  std::map<std::string, size_t> unread_;  // By the peer's name: its messages in `arrivals_`.
  std::set<LinkId> paused_;  // Links not read for now, since their peer's `unread_` is too high.
  LinkId last_id_ = port_event;
  bool must_accept_ = false;  // Whether callers may be waiting at a listening port.
  bool is_stopping_ = false;

  std::jthread thread_;
};

TcpLinks::TcpLinks(std::string own_name, const wire::LinkKeys& keys, Allocator& allocator)
    : thread_(std::make_unique<Thread>(std::move(own_name), keys, allocator)) {}

TcpLinks::~TcpLinks() = default;

std::string TcpLinks::listen(const std::string& address, PortRange ports) {
  TcpPort port = open_tcp_port(address, ports);
  std::string endpoint = port.endpoint;
  thread_->order(std::move(port));
  return endpoint;
}

void TcpLinks::connect(std::string peer, std::string endpoint, Redial redial) {
  thread_->order(ConnectOrder{std::move(peer), std::move(endpoint), redial});
}

void TcpLinks::disconnect(std::string peer) { thread_->order(DisconnectOrder{std::move(peer)}); }

// A nonzero `request` identifies a request, and is the same each time that the request is resent.
// A resent copy is dropped while the socket's buffer still holds an earlier one.
void TcpLinks::send(std::string peer, Message message, std::shared_ptr<const void> held_until_sent,
                    uint64_t request) {
  thread_->order(
      SendOrder{std::move(peer),
                {to_stream_pieces(std::move(message)), std::move(held_until_sent), request}});
}

int TcpLinks::descriptor() const { return thread_->descriptor(); }

std::vector<TcpLinks::Arrival> TcpLinks::take_arrivals() { return thread_->take_arrivals(); }

}  // namespace edl
