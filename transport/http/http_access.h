// Which requests an HTTP server accepts.
#pragma once

#include <string>

#include "transport/http/http_service.h"

namespace edl {

struct HttpAccess {
  /// Unless it is empty, requests must carry it as a bearer token.
  std::string token;
  /// Without a token: whether to serve everyone. If not, the server must be on loopback, where
  /// the only strangers are web pages in this host's browsers.
  bool is_open = false;

  /// Throws an HttpRefusal unless the request may be served.
  void check(const HttpRequest& request) const;
};

}  // namespace edl
