#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/runtime/time.h"
#include "transport/byte_stream.h"
#include "transport/launch/poller.h"

namespace edl {

/// A stream over two pipes. `poller` wakes when either pipe is ready.
std::unique_ptr<ByteStream> make_pipe_stream(Descriptor input, Descriptor output,
                                             const Poller& poller);

/// Carries messages between a job's supervisor and the agent that starts its processes on a host.
/// Each message is one line of Base64 after a fixed prefix, because a login script may print lines
/// of its own, and Slurm's srun forwards whole lines only. A channel never blocks, and it sends
/// empty messages as heartbeats.
class Channel {
 public:
  explicit Channel(std::unique_ptr<ByteStream> stream);

  void send(std::string_view message);
  /// Sends the queued messages, and returns the messages that have arrived.
  [[nodiscard]] std::vector<std::string> exchange();
  /// Writes as many queued bytes as the stream accepts now. Returns true if none remain.
  bool flush();
  void close_output() { stream_->close_output(); }

  /// Whether `exchange` has reached the end of the incoming stream.
  [[nodiscard]] bool has_ended() const { return has_ended_; }
  /// The time since the other end was last heard, not counting a suspension of this process.
  [[nodiscard]] Seconds silence() const { return silence_; }

 private:
  /// Decodes and removes the whole lines in `unread_`, whose first `searched` bytes have no '\n'.
  [[nodiscard]] std::vector<std::string> take_lines(size_t searched);

  std::unique_ptr<ByteStream> stream_;
  std::string unsent_;
  size_t sent_ = 0;  // The bytes of `unsent_` that are already written.
  std::string unread_;
  bool has_ended_ = false;

  std::chrono::steady_clock::time_point last_exchange_;
  Seconds silence_{};
  Seconds own_silence_{};  // The time since this end last sent, which paces the heartbeats.
};

}  // namespace edl
