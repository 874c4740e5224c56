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
  std::atomic<size_t> buffered_bytes = 0;
  std::atomic<bool> is_abandoning = false;  // Set when the time to drain has run out.
};

/// An exchange belongs to one thread at a time. It does not throw: a failure becomes the answer.
class HttpExchange {
 public:
  /// `head` has no body yet. A spare connection, one past the limit, may only check health.
  HttpExchange(HttpShared& shared, HttpRequest head, bool is_spare);
  ~HttpExchange() { hold(0); }
  HttpExchange(const HttpExchange&) = delete;
  HttpExchange& operator=(const HttpExchange&) = delete;

  /// Whether the request is refused without reading its body. Most refusals wait for the body's
  /// end, since a client that is still sending would see a reset in place of the answer.
  [[nodiscard]] bool is_refused_at_once() const;
  /// False when even a refused body has grown too long to wait for.
  [[nodiscard]] bool receive(std::string_view piece);

  [[nodiscard]] bool may_join_group() const { return !response_ && !request_.is_get(); }
  /// Sets the responses that the service can give in one go. Each exchange `may_join_group`.
  static void answer_together(std::span<HttpExchange* const> exchanges, size_t thread);
  /// Both set the response, but `answer_quickly` leaves it unset if the answer would take long.
  void answer_quickly(size_t thread);
  void answer_slowly(size_t thread, bool is_overdue);
  /// Answers with the exception that is being handled.
  void fail();

  [[nodiscard]] std::optional<HttpResponse>& response() { return response_; }
  /// Tells the service of the response.
  void report() const;

 private:
  void check_head(bool is_spare);
  void respond(HttpResponse response);
  /// Counts that many bytes as this exchange's share of the buffers. Returns whether they fit.
  bool hold(size_t bytes);

  HttpShared& shared_;
  HttpRequest request_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  size_t declared_bytes_ = 0;
  size_t received_bytes_ = 0;
  size_t held_bytes_ = 0;
  std::optional<HttpResponse> response_;
};

}  // namespace edl
