#include "tests/support/http_client.h"

#include <array>
#include <sstream>

#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "core/base/text.h"

namespace edl::test {

HttpClient::HttpClient(int port) : socket_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(static_cast<uint16_t>(port)),
                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    socket_ = Descriptor();
}

HttpReply HttpClient::get(std::string_view path, std::string_view headers) {
  send(request_head("GET", path, 0, headers));
  return receive();
}

HttpReply HttpClient::post(std::string_view path, std::string_view body, std::string_view headers) {
  // Like most clients, it reads nothing before it has sent everything.
  const bool sent = send(request_head("POST", path, body.size(), headers).append(body));
  return sent ? receive() : HttpReply();
}

bool HttpClient::send(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0) return false;
    bytes.remove_prefix(count);
  }
  return true;
}

HttpReply HttpClient::receive() {
  constexpr std::string_view blank_line = "\r\n\r\n";
  while (unread_.find(blank_line) == std::string::npos) {
    if (!read_more()) return {};
  }
  const size_t head_bytes = unread_.find(blank_line) + blank_line.size();
  std::istringstream head(unread_.substr(0, head_bytes));
  HttpReply reply;
  std::string line;
  head >> line >> reply.status;
  while (std::getline(head, line)) {
    if (const size_t colon = line.find(": "); colon != std::string::npos)
      reply.headers[lowercase(line.substr(0, colon))] =
          line.substr(colon + 2, line.size() - colon - 3);
  }
  const size_t body_bytes = std::stoul("0" + reply.headers["content-length"]);
  while (unread_.size() < head_bytes + body_bytes) {
    if (!read_more()) return {};
  }
  reply.body = unread_.substr(head_bytes, body_bytes);
  unread_.erase(0, head_bytes + body_bytes);
  return reply;
}

bool HttpClient::read_more() {
  std::array<char, 1 << 16> bytes;
  const ssize_t count = ::recv(socket_.get(), bytes.data(), bytes.size(), 0);
  if (count > 0) unread_.append(bytes.data(), count);
  return count > 0;
}

std::string request_head(std::string_view method, std::string_view path, size_t body_bytes,
                         std::string_view headers) {
  const bool has_host = headers.find("Host:") != std::string_view::npos;
  return fmt::format("{} {} HTTP/1.1\r\n{}Content-Length: {}\r\n{}\r\n", method, path,
                     has_host ? "" : "Host: 127.0.0.1\r\n", body_bytes, headers);
}

std::optional<double> sample_of(const std::string& page, std::string_view name) {
  const std::string start = fmt::format("\n{} ", name);
  const size_t place = page.find(start);
  if (place == std::string::npos) return std::nullopt;
  return std::stod(page.substr(place + start.size()));
}

std::optional<int> port_in(const std::string& text) {
  constexpr std::string_view scheme = "http://";
  const size_t url = text.find(scheme);
  if (url == std::string::npos || text.find('\n', url) == std::string::npos) return std::nullopt;
  return std::stoi(text.substr(text.find(':', url + scheme.size()) + 1));
}

}  // namespace edl::test
