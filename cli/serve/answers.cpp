// The HTTP responses of `edl serve`: JSON bodies, and errors for a wrong path or method.
#include "cli/serve/answers.h"

#include <utility>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/base/diagnostic_json.h"
#include "core/base/text.h"

namespace edl {
namespace {

[[noreturn]] void refuse_method(const HttpRequest& request, std::string_view wanted) {
  throw HttpRefusal(HttpStatus::wrong_method,
                    {.code = "invalid_request",
                     .message = fmt::format("{} takes {}, and not {}", backticked(request.path),
                                            wanted, backticked(request.method))});
}

}  // namespace

std::string compact_json(const Json& value) {
  return value.dump(/*indent=*/-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

HttpResponse json_response(const Json& value) { return {.body = compact_json(value) + '\n'}; }

HttpResponse error_response(const Diagnostic& failure) {
  return json_response({{"error", diagnostic_json(failure)}});
}

void refuse_path(const HttpRequest& request, std::string hint) {
  throw HttpRefusal(HttpStatus::not_found,
                    {.code = "not_found",
                     .message = "there is nothing at " + backticked(request.path),
                     .hint = std::move(hint)});
}

void expect_get(const HttpRequest& request) {
  if (!request.is_get()) refuse_method(request, "GET");
}

void expect_post(const HttpRequest& request) {
  if (request.method != "POST") refuse_method(request, "POST");
}

}  // namespace edl
