// The JSON responses and refusals that edl's HTTP services share.
#pragma once

#include <string>
#include <string_view>

#include "core/base/json.h"
#include "transport/http/http_service.h"

namespace edl {

/// Serialises `value` on one line, and replaces any bytes that are not UTF-8.
std::string compact_json(const Json& value);
HttpResponse json_response(const Json& value);
/// A response with the body `{"error": ...}`, in the form that commands print under `--json`.
HttpResponse error_response(const Diagnostic& failure);

/// Throws an HttpRefusal with the status 404, for an unknown path.
[[noreturn]] void refuse_path(const HttpRequest& request, std::string hint);
/// Both functions throw an HttpRefusal with the status 405 if the request has another method.
void expect_get(const HttpRequest& request);
void expect_post(const HttpRequest& request);

}  // namespace edl
