// Byte streams from callers that nobody can log in to, such as pods. They are secured like every
// link between hosts. Unlike such a link, a stream ends with its TCP connection, and so never has a
// gap.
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
  /// Turns readable when a stream may have something to read.
  [[nodiscard]] int descriptor() const;

  /// The stream of the caller with this name, which takes no bytes until that caller has dialled
  /// in. It must not outlive the port. The port hangs up on callers that have no stream.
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

/// Keeps trying to connect for as long as the stream lives, but connects only once.
DialledStream dial(const wire::LinkKeys& keys, const std::string& endpoint,
                   const std::string& caller);

}  // namespace edl
