// A TCP socket that listens.
#pragma once

#include <cstdint>
#include <string>

#include <sys/socket.h>

#include "core/base/descriptor.h"

namespace edl {

class ListenAddress {
 public:
  /// `host` is a name or an address. Throws a UserError if it is unknown, or for a bad port.
  ListenAddress(const std::string& host, int64_t port);

  [[nodiscard]] bool is_loopback() const;
  [[nodiscard]] std::string host() const;  // The numeric address, never a name.
  [[nodiscard]] int port() const;
  /// The host and port as in a URL: `127.0.0.1:80`, `[::1]:80`.
  [[nodiscard]] std::string text() const;

 private:
  friend class Listener;

  sockaddr_storage address_{};
  socklen_t size_ = 0;
};

class Listener {
 public:
  /// Port 0 means any free port. Throws a UserError if the address cannot be bound.
  explicit Listener(const ListenAddress& address);

  /// The bound address, with the port that was taken.
  [[nodiscard]] const ListenAddress& address() const { return address_; }
  [[nodiscard]] int descriptor() const { return socket_.get(); }

 private:
  ListenAddress address_;
  Descriptor socket_;
};

}  // namespace edl
