// What an outsider on the test hosts' network can do: connect to a port, and capture packets.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/descriptor.h"
#include "tests/e2e/test_hosts.h"

namespace edl::test {

struct KeyPair {
  std::string public_key;  // Both in Z85.
  std::string secret_key;

  static KeyPair fresh();
};

/// With neither a curve nor a password, the client does not authenticate at all.
struct Credentials {
  struct Curve {
    std::string server_key;
    KeyPair own;
  };
  std::optional<Curve> curve;
  std::optional<std::string> password;
};

using MessageParts = std::vector<std::string>;

/// Connects as a ZeroMQ client, and sends the messages. True if the handshake let it in.
bool is_admitted(const TestHosts::Listener& listener, const Credentials& credentials,
                 const std::vector<MessageParts>& messages);

/// Sends bytes over plain TCP.
void send_raw(const TestHosts::Listener& listener, const std::string& bytes);

/// Records every packet that passes this host. On `front` that is all traffic between test hosts.
class PacketCapture {
 public:
  explicit PacketCapture(const TestHosts& within);

  /// All packets so far, one after the other. Fails the test if any was missed.
  [[nodiscard]] std::string bytes() const;

 private:
  Descriptor socket_;
};

}  // namespace edl::test
