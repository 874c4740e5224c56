// One thread of the HTTP server, which serves its share of the connections with libmicrohttpd.
// Requests that arrive together are gathered into a group and answered as one batch. A slow request
// is suspended while a thread of `slow_` answers it. Other threads reach this one through `mail_`.
// A connection's `exchange` is its current request and that request's response. To drain is to shut
// down gracefully: each connection closes after its next answer, or when it is idle.
#include "transport/http/connection_loop.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include <microhttpd.h>
#include <poll.h>

namespace edl {
namespace {

constexpr std::chrono::milliseconds deadline_check_interval{100};
/// The time allowed for a request on a spare connection (one past the limit, for health checks),
/// and for a request that is on its way when draining begins.
constexpr std::chrono::milliseconds short_headers_time{500};
/// The buffer limits the size of a request's headers. libmicrohttpd clears the whole buffer after
/// each request, so a larger one would push the served model out of the processor's cache.
constexpr size_t connection_buffer_bytes = 16 << 10;
/// No response is sent until all of a group's requests are answered, so groups are small.
constexpr size_t max_group_requests = 32;

/// libmicrohttpd misses the end of a stream that arrives together with its last bytes.
bool has_peer_closed(int socket) {
  char next = 0;
  return ::recv(socket, &next, 1, MSG_PEEK | MSG_DONTWAIT) == 0;
}

}  // namespace

/// What libmicrohttpd calls, always on the loop's thread.
struct ConnectionLoop::Callbacks {
  static int socket_of(MHD_Connection* handle) {
    return MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
  }

  static MHD_Result on_header(void* request, MHD_ValueKind /*kind*/, const char* name,
                              const char* value) {
    static_cast<HttpRequest*>(request)->headers.emplace_back(name, value != nullptr ? value : "");
    return MHD_YES;
  }

  /// Called once for the headers, once for each piece of the body, and then repeatedly until a
  /// response is queued.
  static MHD_Result on_request(void* self, MHD_Connection* handle, const char* path,
                               const char* method, const char* /*version*/, const char* piece,
                               size_t* piece_size, void** context) try {
    auto& loop = *static_cast<ConnectionLoop*>(self);
    if (*context == nullptr) {
      Connection& connection = loop.connections_.at(socket_of(handle));
      *context = &connection;
      HttpRequest head{.method = method, .path = path};
      head.headers.reserve(MHD_get_connection_values(handle, MHD_HEADER_KIND, nullptr, nullptr));
      MHD_get_connection_values(handle, MHD_HEADER_KIND, on_header, &head);
      return loop.begin_request(handle, connection, std::move(head)) ? MHD_YES : MHD_NO;
    }
    auto& connection = *static_cast<Connection*>(*context);
    const bool goes_on = *piece_size > 0
                             ? connection.exchange->receive({piece, std::exchange(*piece_size, 0)})
                             : loop.end_request(handle, connection);
    return goes_on ? MHD_YES : MHD_NO;
  } catch (...) {
    return MHD_NO;  // There was no memory even to describe a failure.
  }

  static void on_request_end(void* self, MHD_Connection* /*handle*/, void** context,
                             MHD_RequestTerminationCode /*how*/) {
    if (auto* connection = static_cast<Connection*>(*context))
      static_cast<ConnectionLoop*>(self)->await_next_request(*connection);
  }

  static void on_connection(void* self, MHD_Connection* handle, void** /*context*/,
                            MHD_ConnectionNotificationCode change) {
    if (change == MHD_CONNECTION_NOTIFY_CLOSED)
      static_cast<ConnectionLoop*>(self)->forget(socket_of(handle));
  }
};

ConnectionLoop::ConnectionLoop(HttpShared& shared, SlowQueue& slow, size_t thread)
    : shared_(shared), slow_(slow), thread_number_(thread), daemon_(nullptr, MHD_stop_daemon) {
  const HttpLimits& limits = shared.options.limits;
  constexpr unsigned flags = unsigned{MHD_USE_EPOLL} | unsigned{MHD_USE_NO_LISTEN_SOCKET} |
                             unsigned{MHD_ALLOW_SUSPEND_RESUME};
  const auto limit = static_cast<unsigned>(limits.connections + limits.spare_connections);
  daemon_.reset(MHD_start_daemon(
      flags, 0, nullptr, nullptr, Callbacks::on_request, this, MHD_OPTION_CONNECTION_LIMIT, limit,
      MHD_OPTION_CONNECTION_MEMORY_LIMIT, connection_buffer_bytes, MHD_OPTION_NOTIFY_COMPLETED,
      Callbacks::on_request_end, this, MHD_OPTION_NOTIFY_CONNECTION, Callbacks::on_connection, this,
      MHD_OPTION_END));
  if (!daemon_) throw_errno("cannot start", "the HTTP server");
  thread_ = std::jthread([this] { run(); });
}

ConnectionLoop::~ConnectionLoop() { drain(); }

void ConnectionLoop::add(int socket, bool is_spare) {
  ++connection_count_;
  const std::scoped_lock lock(mutex_);
  mail_.sockets.emplace_back(socket, is_spare);
  wake_pipe_.wake();
}

void ConnectionLoop::drain() {
  const std::scoped_lock lock(mutex_);
  mail_.drain = true;
  wake_pipe_.wake();
}

void ConnectionLoop::run() {
  const int epoll_fd = MHD_get_daemon_info(daemon_.get(), MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
  std::array<pollfd, 2> sources = {
      {{.fd = wake_pipe_.read_fd(), .events = POLLIN}, {.fd = epoll_fd, .events = POLLIN}}};
  Clock::time_point next_check;
  while (!draining_since_ || !connections_.empty()) {
    // The daemon has no timeouts of its own, so it reports a timeout only when it has work left.
    MHD_UNSIGNED_LONG_LONG unused = 0;
    const bool has_work = MHD_get_timeout(daemon_.get(), &unused) == MHD_YES;
    const int wait_ms = connections_.empty() ? -1 : deadline_check_interval.count();
    ::poll(sources.data(), sources.size(), has_work ? 0 : wait_ms);
    if (sources[0].revents != 0) read_mail();
    MHD_run(daemon_.get());
    if (!gathered_.empty()) {
      answer_gathered();
      MHD_run(daemon_.get());
    }
    if (Clock::now() < next_check) continue;
    close_overdue_connections();
    next_check = Clock::now() + deadline_check_interval;
  }
}

void ConnectionLoop::read_mail() {
  Mail mail;
  {
    const std::scoped_lock lock(mutex_);
    wake_pipe_.drain();
    std::swap(mail, mail_);
  }
  for (const auto& [socket, is_spare] : mail.sockets) open(socket, is_spare);
  for (Connection* connection : mail.answered) {
    connection->deadline = Clock::now() + shared_.options.limits.transfer_time;
    MHD_resume_connection(std::exchange(connection->suspended, nullptr));
  }
  if (mail.drain && !draining_since_) draining_since_ = Clock::now();
}

void ConnectionLoop::open(int socket, bool is_spare) {
  Connection& connection = connections_[socket];
  connection.is_spare = is_spare;
  connection.deadline =
      Clock::now() + (is_spare ? short_headers_time : shared_.options.limits.first_headers_time);
  // A dummy address will do, since libmicrohttpd only passes it on. If the library cannot take the
  // socket, it closes the socket itself.
  const sockaddr peer{.sa_family = AF_INET};
  if (MHD_add_connection(daemon_.get(), socket, &peer, sizeof peer) == MHD_NO) forget(socket);
}

void ConnectionLoop::forget(int socket) { connection_count_ -= connections_.erase(socket); }

void ConnectionLoop::close_overdue_connections() {
  const Clock::time_point now = Clock::now();
  const Clock::duration draining_for = now - draining_since_.value_or(now);
  if (draining_for > shared_.options.limits.drain_time) shared_.is_past_shutdown_deadline = true;
  for (const auto& [socket, connection] : connections_) {
    if (connection.suspended != nullptr) continue;
    const bool is_receiving = connection.exchange && !connection.is_answering;
    if (now > connection.deadline || shared_.is_past_shutdown_deadline ||
        (!connection.exchange && draining_for > short_headers_time) ||
        (is_receiving && has_peer_closed(socket))) {
      ::shutdown(socket, SHUT_RDWR);  // The library sees that, and closes the connection.
    }
  }
}

void ConnectionLoop::answer_gathered() {
  std::array<HttpExchange*, max_group_requests> group{};
  const size_t size = std::min(gathered_.size(), group.size());
  for (size_t i = 0; i < size; ++i) {
    group[i] = &*gathered_[i]->exchange;
    gathered_[i]->is_gathered = false;
  }
  gathered_.erase(gathered_.begin(), gathered_.begin() + static_cast<std::ptrdiff_t>(size));
  HttpExchange::answer_together(std::span(group).first(size), thread_number_);
}

// This function and the next two return false to close the connection.
bool ConnectionLoop::begin_request(MHD_Connection* handle, Connection& connection,
                                   HttpRequest head) {
  if (!connection.is_spare)
    connection.deadline = Clock::now() + shared_.options.limits.transfer_time;
  const HttpExchange& exchange =
      connection.exchange.emplace(shared_, std::move(head), connection.is_spare);
  return !exchange.is_refused_at_once() || send_response(handle, connection);
}

// Called once the whole request has arrived.
bool ConnectionLoop::end_request(MHD_Connection* handle, Connection& connection) {
  HttpExchange& exchange = *connection.exchange;
  // Joining a group costs two more calls of `MHD_run`, which a lone client need not wait for.
  if (!std::exchange(connection.is_answering, true) && connections_.size() > 1 &&
      exchange.may_join_group()) {
    gathered_.push_back(&connection);
    connection.is_gathered = true;
  }
  if (connection.is_gathered) return true;  // Each `MHD_run` calls this function again.
  exchange.answer_quickly(thread_number_);  // Sets no response if computing it would take long.
  if (exchange.response()) return send_response(handle, connection);
  try {
    // `is_overdue` means that the request has queued too long, and is to be refused.
    slow_.add([this, &connection](size_t thread, bool is_overdue) {
      connection.exchange->answer_slowly(thread, is_overdue);
      const std::scoped_lock lock(mutex_);
      mail_.answered.push_back(&connection);
      wake_pipe_.wake();
    });
  } catch (const HttpRefusal&) {  // The queue is overloaded.
    exchange.answer_with_exception();
    return send_response(handle, connection);
  }
  connection.suspended = handle;
  MHD_suspend_connection(handle);
  return true;
}

bool ConnectionLoop::send_response(MHD_Connection* handle, Connection& connection) const {
  connection.is_answering = true;
  connection.deadline = Clock::now() + shared_.options.limits.transfer_time;
  // Gives the service the response's status and the time taken, for its metrics.
  connection.exchange->report_to_service();
  HttpResponse& response = *connection.exchange->response();
  const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> mhd_response(
      MHD_create_response_from_buffer(response.body.size(), response.body.data(),
                                      MHD_RESPMEM_PERSISTENT),
      MHD_destroy_response);
  if (!mhd_response) return false;
  MHD_add_response_header(mhd_response.get(), "Content-Type", response.content_type);
  for (const auto& [name, value] : response.headers)
    MHD_add_response_header(mhd_response.get(), name, value.c_str());
  if (draining_since_ || connection.is_spare || response.status == HttpStatus::unauthorized)
    MHD_add_response_header(mhd_response.get(), "Connection", "close");
  return MHD_queue_response(handle, static_cast<unsigned>(response.status), mhd_response.get()) ==
         MHD_YES;
}

void ConnectionLoop::await_next_request(Connection& connection) {
  if (std::exchange(connection.is_gathered, false)) std::erase(gathered_, &connection);
  connection.exchange.reset();
  connection.is_answering = false;
  connection.deadline = Clock::now() + shared_.options.limits.next_headers_time;
}

}  // namespace edl
