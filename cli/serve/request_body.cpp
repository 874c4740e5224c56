// Checks and decodes the bodies of HTTP prediction requests.
#include "cli/serve/request_body.h"

#include <utility>

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include "core/base/text.h"
#include "core/base/utf8.h"
#include "transport/http/http_service.h"

namespace edl {

void refuse_request(std::string message, std::string hint) {
  throw UserError(
      {.code = "invalid_request", .message = std::move(message), .hint = std::move(hint)});
}

void expect_at_most(int64_t count, int64_t limit, std::string_view noun) {
  if (count <= limit) return;
  throw HttpRefusal(HttpStatus::too_large,
                    {.code = "request_too_large",
                     .message = "the request has more than the limit of " + counted(limit, noun),
                     .hint = "send the records in several requests"});
}

std::string json_of_body(std::string_view body, std::string_view hint) {
  if (const std::string encoding = take_byte_order_mark(body); encoding != "UTF-8")
    refuse_request("the body is in " + encoding, "send JSON in UTF-8");
  // The JSON parser would treat a NUL as the end of the text, and ignore what follows.
  if (const size_t offset = body.find('\0'); offset != std::string_view::npos) {
    refuse_request(fmt::format("the body is not JSON in UTF-8: byte {} is NUL", offset + 1),
                   std::string(hint));
  }
  return std::string(body);
}

std::string image_from_base64(std::string_view text, int64_t record) {
  constexpr std::string_view marker = ";base64,";
  if (const size_t end = text.starts_with("data:") ? text.find(marker) : std::string_view::npos;
      end != std::string_view::npos) {
    text.remove_prefix(end + marker.size());
  }
  const absl::string_view digits(text.data(), text.size());
  std::string bytes;
  if (absl::Base64Unescape(digits, &bytes) || absl::WebSafeBase64Unescape(digits, &bytes))
    return bytes;
  throw UserError({.code = "invalid_data",
                   .message = fmt::format("record {}: `image` is not base64", with_commas(record)),
                   .hint = "send the file's bytes in base64; the server opens no path or URL"});
}

}  // namespace edl
