// transport/http: an HTTP server on libmicrohttpd, with its limits and its rules of access. It may
// use sockets, threads and the clock, and knows nothing of URL routes, models or jobs.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>

#include "transport/http/http_access.h"
#include "transport/http/http_service.h"
#include "transport/http/listener.h"

namespace edl {

/// docs/serving.md lists these limits.
struct HttpLimits {
  using Time = std::chrono::milliseconds;

  size_t body_bytes = 32 << 20;
  /// The total size of the bodies and answers in memory at once, counting only those over 16 KiB.
  size_t buffered_bytes = 256 << 20;
  size_t connections = 1024;
  /// Connections past `connections`, each of which may make one health check.
  size_t spare_connections = 64;
  /// How many slow requests (those that take long to answer) may queue for a thread.
  size_t waiting_requests = 128;
  /// No request joins the queue while the oldest in it has waited this long.
  Time queue_delay{1000};
  /// A request that has waited this long is refused.
  Time queue_time{10'000};

  // Each timeout below covers a whole stage, so a client cannot extend it by trickling bytes.
  Time first_headers_time{10'000};
  Time next_headers_time{75'000};  // Longer than load balancers keep an idle connection.
  Time transfer_time{30'000};      // For a body, and again for its answer.
  Time drain_time{25'000};         // Kubernetes kills a pod 30 s after SIGTERM.
};

struct HttpOptions {
  HttpAccess access;
  /// This many threads serve the connections, and as many again answer the slow requests.
  size_t threads = 1;
  HttpLimits limits;
};

/// Starts serving when constructed. A connection stays with one thread, which itself answers the
/// requests that take little time, so a small request is never handed from thread to thread.
class HttpServer {
 public:
  /// `service` must outlive the server.
  HttpServer(Listener listener, HttpService& service, HttpOptions options);
  /// Stops listening, and answers the requests that have begun, for up to `drain_time`.
  ~HttpServer();

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace edl
