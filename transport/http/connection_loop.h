// A thread that serves its share of an HTTP server's connections.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <thread>
#include <vector>

#include "transport/http/http_exchange.h"
#include "transport/http/slow_queue.h"
#include "transport/wake_pipe.h"

struct MHD_Connection;
struct MHD_Daemon;

namespace edl {

/// Each loop has a daemon of libmicrohttpd to itself, which no other thread calls. The library's
/// own threads are not used, because their timeouts restart with every byte received.
class ConnectionLoop {
 public:
  /// `shared` has all loops' options and their request handler, the service. `slow` has threads
  /// for requests that would hold up a loop, and `thread` is this loop's number.
  ConnectionLoop(HttpShared& shared, SlowQueue& slow, size_t thread);
  /// Calls `drain`, and waits until the last connection has closed.
  ~ConnectionLoop();

  /// Takes over an accepted socket. A spare socket is one accepted beyond the server's connection
  /// limit, and may serve only a health check.
  void add(int socket, bool is_spare);
  [[nodiscard]] size_t connections() const { return connection_count_; }
  /// From now on each connection is closed after its next answer, or when it is idle.
  void drain();

 private:
  using Clock = std::chrono::steady_clock;
  struct Callbacks;  // The functions that libmicrohttpd calls.

  struct Connection {
    bool is_spare = false;
    Clock::time_point deadline;  // For the headers, the body or the answer, whichever is due.
    std::optional<HttpExchange> exchange;  // From a request's headers to the end of its answer.
    bool is_answering = false;
    bool is_gathered = false;  // Whether this connection is in `gathered_`.
    /// Set while the connection is suspended and a thread of `slow_` is to answer its request.
    MHD_Connection* suspended = nullptr;
  };

  /// What other threads have left for the loop's thread.
  struct Mail {
    std::vector<std::pair<int, bool>> sockets;  // Each new socket, and whether it is spare.
    std::vector<Connection*> answered;          // Suspended connections whose answers are ready.
    bool drain = false;
  };

  void run();
  void read_mail();
  void open(int socket, bool is_spare);
  void forget(int socket);
  void close_overdue_connections();
  /// Takes the oldest requests out of `gathered_`, and lets the service answer them as one batch.
  void answer_gathered();

  // These return false to close the connection.
  bool begin_request(MHD_Connection* handle, Connection& connection, HttpRequest head);
  bool end_request(MHD_Connection* handle, Connection& connection);
  bool send_response(MHD_Connection* handle, Connection& connection) const;
  void await_next_request(Connection& connection);

  HttpShared& shared_;
  SlowQueue& slow_;
  size_t thread_number_;
  std::atomic<size_t> connection_count_ = 0;  // Includes the sockets still in `mail_`.

  std::mutex mutex_;  // Guards `mail_`.
  Mail mail_;
  WakePipe wake_pipe_;  // Wakes the loop's thread when there is mail.

  // Only the loop's thread uses these.
  std::map<int, Connection> connections_;  // By socket.
  /// Connections whose complete requests wait to be batched with others that arrived with them.
  std::vector<Connection*> gathered_;
  std::optional<Clock::time_point> draining_since_;
  std::unique_ptr<MHD_Daemon, void (*)(MHD_Daemon*)> daemon_;

  std::jthread thread_;
};

}  // namespace edl
