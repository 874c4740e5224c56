// One request and its answer, within the server's limits.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "transport/http/http_server.h"

namespace edl {

/// What all the threads of a server share.
struct HttpShared {
  HttpService& service;
  HttpOptions options;
  /// The total size of the request and response bodies in memory, counting only those over 16 KiB.
  std::atomic<size_t> buffered_bytes = 0;
  std::atomic<bool> is_past_shutdown_deadline = false;
};

/// An exchange belongs to one thread at a time. It does not throw: a failure becomes the answer.
/// A parameter `thread` is the calling thread's number, which is passed on to the service.
class HttpExchange {
 public:
  /// `head` is the request without its body. `is_spare` means that the connection exceeds the limit
  /// on connections, and so may only make a health check.
  HttpExchange(HttpShared& shared, HttpRequest head, bool is_spare);
  ~HttpExchange() { set_buffered_share(0); }
  HttpExchange(const HttpExchange&) = delete;
  HttpExchange& operator=(const HttpExchange&) = delete;

  /// Whether the request is refused without reading its body. Most refusals wait for the body's
  /// end, since a client that is still sending would see a reset in place of the answer.
  [[nodiscard]] bool is_refused_at_once() const;
  /// Takes the body's next bytes. The body of a refused request is read and dropped, and this
  /// returns false once such a body has grown too long to keep reading.
  [[nodiscard]] bool receive(std::string_view piece);

  /// Whether this exchange may be in a group of exchanges that is passed to `answer_together`.
  [[nodiscard]] bool may_join_group() const { return !response_ && !request_.is_get(); }
  /// Gives a group's requests to the service at once, and sets the responses that it returns.
  static void answer_together(std::span<HttpExchange* const> exchanges, size_t thread);
  /// Sets the response, unless computing it would take long.
  void answer_quickly(size_t thread);
  /// Always sets the response. `is_overdue` means that the request queued too long, and is refused.
  void answer_slowly(size_t thread, bool is_overdue);
  /// Answers with the exception that is being handled.
  void answer_with_exception();

  [[nodiscard]] std::optional<HttpResponse>& response() { return response_; }
  /// Tells the service the response's status, and how long the exchange took.
  void report_to_service() const;

 private:
  void check_head(bool is_spare);
  void respond(HttpResponse response);
  /// Sets `held_bytes_`. False if the change leaves the total over the server's configured limit.
  bool set_buffered_share(size_t bytes);

  HttpShared& shared_;
  HttpRequest request_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  size_t declared_bytes_ = 0;  // The body's Content-Length.
  size_t received_bytes_ = 0;
  size_t held_bytes_ = 0;  // This exchange's share of `HttpShared::buffered_bytes`.
  std::optional<HttpResponse> response_;
};

}  // namespace edl
