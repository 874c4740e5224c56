// An HTTP client for a test's own server on loopback. It can also misbehave.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/descriptor.h"

namespace edl::test {

struct HttpReply {
  int status = 0;                              // 0 if the connection ended first.
  std::map<std::string, std::string> headers;  // By their names in lower case.
  std::string body;
};

/// One connection to 127.0.0.1. Any thread may use it, since it makes no assertions.
class HttpClient {
 public:
  /// If nothing listens, every reply has the status 0.
  explicit HttpClient(int port);

  /// `headers` are whole lines. A `Host` is added unless they have one.
  HttpReply get(std::string_view path, std::string_view headers = "");
  HttpReply post(std::string_view path, std::string_view body, std::string_view headers = "");

  /// False once the server has closed the connection.
  bool send(std::string_view bytes);
  HttpReply receive();

 private:
  bool read_more();

  Descriptor socket_;
  std::string unread_;
};

/// The request line and the headers, for a body of that length.
std::string request_head(std::string_view method, std::string_view path, size_t body_bytes,
                         std::string_view headers = "");

/// The value of one sample on a Prometheus page, such as `errors_total{status="400"}`.
std::optional<double> sample_of(const std::string& page, std::string_view name);

/// The port of the first whole line of `text` that has a URL.
std::optional<int> port_in(const std::string& text);

}  // namespace edl::test
