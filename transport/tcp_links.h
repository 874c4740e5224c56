#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/job/cluster_options.h"
#include "core/protocol/message.h"

namespace edl {

/// A process's links to other hosts, which admit only holders of the run's secret. A background
/// thread moves and encrypts the bytes, so tensors travel while the process computes. A peer that
/// connects sends its name first, and replaces any earlier peer that connected under that name.
class TcpLinks {
 public:
  /// Whether to connect again after a connection that worked has ended.
  enum class Redial : uint8_t { always, never };

  /// A link is not read while this many of its messages wait for `take_arrivals`.
  static constexpr size_t max_unread_messages = 10'000;

  struct Arrival {
    std::string peer;
    std::optional<Message> message;  // Unset when the peer's connection has ended.
  };

  /// `keys` holds the run's secret. `allocator` provides the memory for the frames (data blobs) of
  /// arriving messages.
  TcpLinks(std::string own_name, const wire::LinkKeys& keys, Allocator& allocator);
  /// Drops the messages that the sockets have no room for.
  ~TcpLinks();

  /// Returns the address and port at which peers can connect. Throws an IoError.
  std::string listen(const std::string& address, PortRange ports);
  /// Keeps trying until it gets through. Messages wait meanwhile.
  void connect(std::string peer, std::string endpoint, Redial redial);
  void disconnect(std::string peer);

  /// Drops the message if there is no link to the peer, or if the link's queue is full.
  /// `request`, unless 0, is an id that all resends of one request share. A resend is dropped while
  /// an earlier copy is still in the socket's buffer.
  /// The link keeps a reference to `held_until_sent` while the message is queued, so the sender can
  /// tell whether it still is.
  void send(std::string peer, Message message,
            std::shared_ptr<const void> held_until_sent = nullptr, uint64_t request = 0);

  /// A file descriptor that is readable while `take_arrivals` has something to return.
  [[nodiscard]] int descriptor() const;
  /// Rethrows any exception that has ended the background thread, such as a lack of memory.
  [[nodiscard]] std::vector<Arrival> take_arrivals();

 private:
  class Thread;

  std::unique_ptr<Thread> thread_;
};

}  // namespace edl
