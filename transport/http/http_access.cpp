// Decides which HTTP requests are served. A server with a token requires it. A server with neither
// a token nor `--no-auth` listens on loopback, and refuses requests from web pages in a browser.
#include "transport/http/http_access.h"

#include <optional>
#include <string_view>

#include <arpa/inet.h>

#include "core/base/text.h"

namespace edl {
namespace {

/// The time that this takes depends only on the length of `given`.
bool matches_in_constant_time(std::string_view given, std::string_view secret) {
  volatile size_t difference = given.size() ^ secret.size();
  for (size_t i = 0; i < given.size(); ++i) {
    const size_t ours = static_cast<unsigned char>(secret[i % secret.size()]);
    const size_t theirs = static_cast<unsigned char>(given[i]);
    difference = difference | (ours ^ theirs);
  }
  return difference == 0;
}

std::string_view bearer_token(const HttpRequest& request) {
  constexpr std::string_view scheme = "bearer ";
  const std::string_view value = request.header("Authorization").value_or("");
  if (lowercase(value.substr(0, scheme.size())) != scheme) return {};
  const size_t start = value.find_first_not_of(' ', scheme.size());
  return start == std::string_view::npos ? std::string_view() : value.substr(start);
}

/// Whether `host` is `localhost` or a numeric address, which no outside DNS server can redirect.
bool is_localhost_or_address(std::string_view host) {
  if (host.starts_with('[')) return true;  // Brackets hold an IPv6 address, and never a name.
  const std::string name = lowercase(host.substr(0, host.find(':')));
  in_addr address{};
  return name == "localhost" || ::inet_pton(AF_INET, name.c_str(), &address) == 1;
}

[[noreturn]] void refuse_web_page(std::string message) {
  throw HttpRefusal(HttpStatus::forbidden,
                    {.code = "forbidden",
                     .message = std::move(message),
                     .hint = "behind a proxy, start the server with a token or with `--no-auth`"});
}

}  // namespace

void HttpAccess::check(const HttpRequest& request) const {
  if (!token.empty()) {
    if (matches_in_constant_time(bearer_token(request), token)) return;
    throw HttpRefusal(HttpStatus::unauthorized,
                      {.code = "unauthorized",
                       .message = "the request does not bear the server's token",
                       .hint = "send the header `Authorization: Bearer TOKEN`"});
  }
  if (allows_anyone) return;
  // Any web page may post to loopback, but the browser then adds an `Origin` header.
  if (request.header("Origin")) refuse_web_page("requests from web pages are not served");
  // A web page whose domain is made to resolve to loopback (DNS rebinding) could also read the
  // responses, but its requests carry that domain in `Host`.
  const std::optional<std::string_view> host = request.header("Host");
  if (host && !is_localhost_or_address(*host)) {
    refuse_web_page("the request is for the host " + backticked(*host) +
                    ", and only `localhost` and numeric addresses are served");
  }
}

}  // namespace edl
