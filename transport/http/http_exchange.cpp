// One request and its answer. `shared_` is common to all of the server's threads, and its
// `buffered_bytes` is the total size of the large bodies in memory. `thread` is the index of the
// calling thread.
#include "transport/http/http_exchange.h"

#include <charconv>
#include <string>
#include <utility>
#include <vector>

#include "core/base/mapped.h"
#include "core/base/text.h"

namespace edl {
namespace {

/// Bodies up to this size are not added to `buffered_bytes`, so large bodies cannot crowd out
/// small ones. The limit on connections bounds the small bodies' total size.
constexpr size_t uncounted_body_bytes = 16 << 10;
/// A refused body is read and dropped up to this multiple of the limit on a body's size.
constexpr size_t dropped_body_factor = 8;

HttpRefusal body_too_large(size_t limit) {
  return {HttpStatus::too_large,
          {.code = "request_too_large",
           .message = "the body is longer than the limit of " +
                      counted(static_cast<int64_t>(limit), "byte"),
           .hint = "send the records in several requests"}};
}

HttpRefusal buffers_are_full() { return overloaded("too many large requests are under way"); }

}  // namespace

HttpExchange::HttpExchange(HttpShared& shared, HttpRequest head, bool is_spare)
    : shared_(shared), request_(std::move(head)) {
  const std::string_view length = request_.header("Content-Length").value_or("");
  std::from_chars(length.data(), length.data() + length.size(), declared_bytes_);
  try {
    check_head(is_spare);
  } catch (...) {
    answer_with_exception();
  }
}

// A spare connection was accepted beyond the limit on connections, and may only make a health
// check.
void HttpExchange::check_head(bool is_spare) {
  if (shared_.service.is_health_check(request_)) return;
  shared_.options.access.check(request_);
  if (is_spare) throw overloaded("it has too many connections");
  const size_t limit = shared_.options.limits.body_bytes;
  if (declared_bytes_ > limit) throw body_too_large(limit);
  const std::string_view encoding = request_.header("Content-Encoding").value_or("identity");
  if (lowercase(encoding) != "identity") {
    throw HttpRefusal(HttpStatus::unsupported_encoding,
                      {.code = "invalid_request",
                       .message = "the body is encoded as " + backticked(encoding),
                       .hint = "send it without compression"});
  }
  request_.body.reserve(declared_bytes_);
}

// Whether to send a refusal without first reading the body. Only the headers have been checked so
// far, so `response_` is set only if they were refused.
bool HttpExchange::is_refused_at_once() const {
  return response_ && (request_.header("Expect") ||
                       declared_bytes_ > dropped_body_factor * shared_.options.limits.body_bytes);
}

// Returns false when a body that is being dropped has grown too long to keep reading.
bool HttpExchange::receive(std::string_view piece) {
  const size_t limit = shared_.options.limits.body_bytes;
  received_bytes_ += piece.size();
  // A health check needs no authentication, so its body is dropped rather than buffered.
  if (response_ || shared_.service.is_health_check(request_))
    return received_bytes_ <= dropped_body_factor * limit;
  try {
    if (received_bytes_ > limit) throw body_too_large(limit);
    if (!set_buffered_share(received_bytes_)) throw buffers_are_full();
    request_.body += piece;
  } catch (...) {
    answer_with_exception();
  }
  return true;
}

void HttpExchange::answer_together(std::span<HttpExchange* const> exchanges, size_t thread) {
  if (exchanges.size() < 2) return;
  try {
    const auto requests = mapped(exchanges, [](const HttpExchange* one) { return &one->request_; });
    std::vector<std::optional<HttpResponse>> responses(exchanges.size());
    exchanges.front()->shared_.service.answer_together(requests, thread, responses);
    for (size_t i = 0; i < exchanges.size(); ++i) {
      if (responses[i]) exchanges[i]->respond(std::move(*responses[i]));
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): each request is then retried on its own.
  }
}

// Sets no response if computing it would take long. The request then queues for `answer_slowly`.
void HttpExchange::answer_quickly(size_t thread) {
  if (response_) return;
  try {
    if (auto quick = shared_.service.answer_quickly(request_, thread)) respond(std::move(*quick));
  } catch (...) {
    answer_with_exception();
  }
}

void HttpExchange::answer_slowly(size_t thread, bool is_overdue) {
  try {
    if (is_overdue || shared_.is_past_shutdown_deadline)
      throw overloaded("the request has waited too long");
    // `buffered_bytes` includes the responses that clients have not yet read.
    if (shared_.buffered_bytes > shared_.options.limits.buffered_bytes) throw buffers_are_full();
    respond(shared_.service.answer(request_, thread));
  } catch (...) {
    answer_with_exception();
  }
}

void HttpExchange::answer_with_exception() {
  respond(describe_exception(shared_.service, request_));
}

void HttpExchange::respond(HttpResponse response) {
  std::string().swap(request_.body);
  set_buffered_share(response.body.size());
  response_ = std::move(response);
}

void HttpExchange::report_to_service() const {
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - began_;
  shared_.service.on_answered(request_, response_->status, time.count());
}

// Sets this exchange's share of `buffered_bytes`. Returns false if the change leaves the total over
// the limit.
bool HttpExchange::set_buffered_share(size_t bytes) {
  if (bytes <= uncounted_body_bytes) bytes = 0;
  const size_t change = bytes - std::exchange(held_bytes_, bytes);  // Wraps around for a decrease.
  return change == 0 || (shared_.buffered_bytes += change) <= shared_.options.limits.buffered_bytes;
}

}  // namespace edl
