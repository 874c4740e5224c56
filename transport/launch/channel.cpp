// Carries messages between the supervisor and the agent that starts its processes on a host. Each
// message is one line: `line_mark` and then Base64. Other lines, such as a login script's, are
// ignored. An empty message is a heartbeat.
#include "transport/launch/channel.h"

#include <algorithm>

#include <absl/strings/escaping.h>

#include "transport/launch/child_process.h"

namespace edl {
namespace {

constexpr std::string_view line_mark = "edl-agent:";
constexpr Seconds heartbeat_interval{0.1};
/// A longer gap between calls of `exchange` means that this process was suspended or busy, so the
/// excess does not count as the peer's silence.
constexpr Seconds longest_counted_pause{0.5};

class PipeStream final : public ByteStream {
 public:
  PipeStream(Descriptor input, Descriptor output, const Poller& poller)
      : input_(std::move(input)), output_(std::move(output)) {
    set_nonblocking(input_.get());
    set_nonblocking(output_.get());
    poller.add_reader(input_.get());
    poller.add_writer(output_.get());
  }

  size_t write(std::string_view bytes) override {
    return std::max<ssize_t>(0, ::write(output_.get(), bytes.data(), bytes.size()));
  }
  bool read(std::string& text) override { return read_available(input_.get(), text); }
  void close_output() override { output_ = Descriptor(); }

 private:
  Descriptor input_;
  Descriptor output_;
};

}  // namespace

std::unique_ptr<ByteStream> make_pipe_stream(Descriptor input, Descriptor output,
                                             const Poller& poller) {
  return std::make_unique<PipeStream>(std::move(input), std::move(output), poller);
}

Channel::Channel(std::unique_ptr<ByteStream> stream)
    : stream_(std::move(stream)), last_exchange_(std::chrono::steady_clock::now()) {}

void Channel::send(std::string_view message) {
  unsent_ += line_mark;
  unsent_ += absl::Base64Escape({message.data(), message.size()});
  unsent_ += '\n';
  own_silence_ = Seconds::zero();
  flush();
}

bool Channel::flush() {
  while (sent_ < unsent_.size()) {
    const size_t count = stream_->write(std::string_view(unsent_).substr(sent_));
    if (count == 0) return false;
    sent_ += count;
  }
  unsent_.clear();
  sent_ = 0;
  return true;
}

// Sends the queued messages, and returns those that have arrived.
std::vector<std::string> Channel::exchange() {
  const auto before = std::exchange(last_exchange_, std::chrono::steady_clock::now());
  const Seconds passed = std::min<Seconds>(last_exchange_ - before, longest_counted_pause);
  silence_ += passed;  // The peer's.
  own_silence_ += passed;
  if (unsent_.empty() && own_silence_ >= heartbeat_interval) send("");
  flush();

  const size_t searched = unread_.size();
  has_ended_ = !stream_->read(unread_);
  // A long message takes a while to arrive, so any part of one counts as a heartbeat.
  if (unread_.size() > searched && unread_.find(line_mark) != std::string::npos) {
    silence_ = Seconds::zero();
  }
  return take_lines(searched);
}

// Decodes and removes the whole lines in `unread_`, whose first `searched` bytes hold no newline.
std::vector<std::string> Channel::take_lines(size_t searched) {
  std::vector<std::string> messages;
  size_t start = 0;
  for (size_t end = unread_.find('\n', searched); end != std::string::npos;
       end = unread_.find('\n', start)) {
    std::string_view line = std::string_view(unread_).substr(start, end - start);
    start = end + 1;
    const size_t mark = line.find(line_mark);
    if (mark == std::string_view::npos) continue;
    line.remove_prefix(mark + line_mark.size());
    std::string message;
    if (absl::Base64Unescape({line.data(), line.size()}, &message) && !message.empty()) {
      messages.push_back(std::move(message));
    }
  }
  unread_.erase(0, start);
  return messages;
}

}  // namespace edl
