#include "transport/http/http_service.h"

#include <exception>
#include <new>

#include <absl/strings/match.h>

#include "core/base/text.h"

namespace edl {

std::optional<std::string_view> HttpRequest::header(std::string_view name) const {
  for (const auto& [key, value] : headers) {
    if (absl::EqualsIgnoreCase({key.data(), key.size()}, {name.data(), name.size()})) return value;
  }
  return std::nullopt;
}

// Builds the error response for the exception that is being handled. Call it from a `catch` block.
HttpResponse describe_exception(const HttpService& service, const HttpRequest& request) {
  const auto describe = [&](HttpStatus status, const Diagnostic& failure) {
    HttpResponse response = service.response_for_failure(request, failure);
    response.status = status;
    if (status == HttpStatus::unavailable) response.headers.emplace_back("Retry-After", "1");
    if (status == HttpStatus::unauthorized)
      response.headers.emplace_back("WWW-Authenticate", "Bearer");
    if (status == HttpStatus::wrong_method)
      response.headers.emplace_back("Allow", service.allowed_methods(request));
    return response;
  };
  try {
    throw;
  } catch (const HttpRefusal& refusal) {
    return describe(refusal.status(), refusal.diagnostics().front());
  } catch (const UserError& error) {
    return describe(HttpStatus::bad_request, error.diagnostics().front());
  } catch (const std::bad_alloc&) {
    return describe(HttpStatus::unavailable, {.code = "out_of_memory", .message = "out of memory"});
  } catch (const std::exception& error) {
    return describe(HttpStatus::internal_error,
                    {.code = "internal_error", .message = printable(error.what())});
  } catch (...) {
    return describe(HttpStatus::internal_error,
                    {.code = "internal_error", .message = "an exception of an unknown type"});
  }
}

HttpRefusal overloaded(std::string_view cause) {
  return {HttpStatus::unavailable,
          {.code = "overloaded",
           .message = "the server is overloaded: " + std::string(cause),
           .hint = "try again in a moment"}};
}

}  // namespace edl
