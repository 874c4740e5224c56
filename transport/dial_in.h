// Byte streams between a listening port and callers: remote processes that connect to it, such as
// Kubernetes pods, which ssh cannot reach. `keys` holds the job's pre-shared key for TLS. A
// stream never reconnects: it ends with its TCP connection, so no bytes go missing in the middle.
#pragma once

#include <memory>
#include <string>

#include "core/job/cluster_options.h"
#include "core/protocol/message.h"
#include "transport/byte_stream.h"

namespace edl {

class DialInPort {
 public:
  /// Throws an IoError when it cannot listen.
  DialInPort(const wire::LinkKeys& keys, const std::string& address, PortRange ports);
  ~DialInPort();

  [[nodiscard]] const std::string& endpoint() const;
  /// A file descriptor that turns readable when a stream may have something to read.
  [[nodiscard]] int descriptor() const;

  /// Returns the stream to the caller with this name. The stream accepts no writes until that
  /// caller has dialled in, and must not outlive the port. Callers that are not expected are
  /// disconnected.
  [[nodiscard]] std::unique_ptr<ByteStream> expect(const std::string& caller);

 private:
  struct State;
  class Stream;

  std::unique_ptr<State> state_;
};

struct DialledStream {
  std::unique_ptr<ByteStream> stream;
  int descriptor = -1;  // Turns readable when the stream may have something to read.
};

/// Keeps trying to connect for as long as the stream lives, but never reconnects after a break.
DialledStream dial(const wire::LinkKeys& keys, const std::string& endpoint,
                   const std::string& caller);

}  // namespace edl
