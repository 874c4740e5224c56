// Who may ask a server.
#pragma once

#include <string>

#include "transport/http/http_service.h"

namespace edl {

struct HttpAccess {
  /// If there is one, requests must bear it.
  std::string token;
  /// Without a token: whether any request is served. If not, the server must be on loopback, where
  /// the only strangers are web pages in this host's browsers.
  bool is_open = false;

  /// Throws an HttpRefusal unless the request may be served.
  void check(const HttpRequest& request) const;
};

}  // namespace edl
