// What an outsider on the test hosts' network can do: connect to a port, and capture packets.
#pragma once

#include <optional>
#include <string>

#include "core/base/descriptor.h"
#include "tests/e2e/test_hosts.h"

namespace edl::test {

struct Credentials {
  std::optional<std::string> secret;  // Without one, the client shakes hands as a web browser does.
  bool encrypt = true;
};

/// The bytes of a message on a link: its header's size, its header, and its frames.
std::string framed(const std::string& header, const std::string& frames = "");

/// Connects as a TLS client, names itself and sends the bytes. True if the handshake let it in.
bool is_admitted(const TestHosts::Listener& listener, const Credentials& credentials,
                 const std::string& bytes);

/// The first message of a caller, which names it.
std::string greeting();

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
