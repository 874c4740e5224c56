// Which requests an HTTP server accepts.
#pragma once

#include <string>

#include "transport/http/http_service.h"

namespace edl {

struct HttpAccess {
  /// The bearer token that requests must carry. Empty for none.
  std::string token;
  /// Whether to serve everyone when there is no token. If false, the server must listen on
  /// loopback, and it refuses requests from web pages, the only outsiders that can reach it there.
  bool allows_anyone = false;

  /// Throws an HttpRefusal unless the request may be served.
  void check(const HttpRequest& request) const;
};

}  // namespace edl
