// The JSON responses and refusals that edl's HTTP services share.
#pragma once

#include <string>
#include <string_view>

#include "core/base/json.h"
#include "transport/http/http_service.h"

namespace edl {

/// One line, with bytes that are not UTF-8 replaced.
std::string compact_json(const Json& value);
HttpResponse json_response(const Json& value);
/// `{"error": ...}`, as `--json` has it.
HttpResponse error_response(const Diagnostic& failure);

/// These throw an HttpRefusal: 404 for an unknown path, and 405 for another method.
[[noreturn]] void refuse_path(const HttpRequest& request, std::string hint);
void expect_get(const HttpRequest& request);
void expect_post(const HttpRequest& request);

}  // namespace edl
