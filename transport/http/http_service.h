// The interface between the HTTP server and the program that answers its requests.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/base/error.h"

namespace edl {

enum class HttpStatus : uint16_t {
  ok = 200,
  bad_request = 400,
  unauthorized = 401,
  forbidden = 403,
  not_found = 404,
  wrong_method = 405,
  too_large = 413,
  unsupported_encoding = 415,
  internal_error = 500,
  unavailable = 503,
};

/// A request's string views are valid until the answer is sent.
struct HttpRequest {
  std::string_view method;
  std::string_view path;  // Unescaped, and without the query.
  std::vector<std::pair<std::string_view, std::string_view>> headers;
  std::string body;

  /// The value of the first header of that name, compared case-insensitively.
  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const;
  [[nodiscard]] bool is_get() const { return method == "GET" || method == "HEAD"; }
};

struct HttpResponse {
  HttpStatus status = HttpStatus::ok;
  const char* content_type = "application/json";
  std::string body;
  std::vector<std::pair<const char*, std::string>> headers;
};

/// Why a request is not served. A service may throw it.
class HttpRefusal : public UserError {
 public:
  HttpRefusal(HttpStatus status, Diagnostic diagnostic)
      : UserError(std::move(diagnostic)), status_(status) {}

  [[nodiscard]] HttpStatus status() const { return status_; }

 private:
  HttpStatus status_;
};

/// A service is called from many threads at once. `thread` is the caller's own number, below 2N: a
/// server configured for N threads runs N for connections and another N for slow answers. An
/// HttpRefusal thrown while answering keeps its status, another UserError becomes 400, a lack of
/// memory 503, and any other exception 500.
class HttpService {
 public:
  virtual ~HttpService() = default;

  /// Runs on a thread that serves other connections. So if the answer would take long this
  /// returns nothing, and the request waits its turn for `answer`.
  virtual std::optional<HttpResponse> answer_quickly(const HttpRequest& request, size_t thread) = 0;
  virtual HttpResponse answer(const HttpRequest& request, size_t thread) = 0;
  /// Gets POST requests that arrived together, and answers those that are faster as a batch. A
  /// request whose response stays unset goes on to `answer_quickly`, as all do if this throws.
  virtual void answer_together(std::span<const HttpRequest* const> /*requests*/, size_t /*thread*/,
                               std::span<std::optional<HttpResponse>> /*responses*/) {}
  /// Builds the error response for `failure`. The caller sets its status.
  [[nodiscard]] virtual HttpResponse response_for_failure(const HttpRequest& request,
                                                          const Diagnostic& failure) const = 0;

  /// The `Allow` header for the request's path.
  [[nodiscard]] virtual const char* allowed_methods(const HttpRequest& /*request*/) const {
    return "GET, HEAD";
  }
  /// A health check needs no auth token, and is answered under overload too.
  [[nodiscard]] virtual bool is_health_check(const HttpRequest& /*request*/) const { return false; }
  /// Called for every answer, with the time since the request's headers arrived.
  virtual void on_answered(const HttpRequest& /*request*/, HttpStatus /*status*/,
                           double /*seconds*/) {}
};

/// The service's error response for the exception that is being handled, with the status set.
HttpResponse describe_exception(const HttpService& service, const HttpRequest& request);

/// The refusal of a request that may succeed later.
HttpRefusal overloaded(std::string_view cause);

}  // namespace edl
