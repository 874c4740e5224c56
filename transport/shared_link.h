#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "core/protocol/message.h"
#include "transport/arena.h"
#include "transport/ring.h"
#include "transport/wake_pipe.h"

namespace edl {

/// One end of a link between two processes of a host. Headers go through a ring. Frames stay where
/// they lie in the sender's arena, on loan until the receiver's last copy of the blob is gone.
class SharedLink {
 public:
  /// Null without shared memory. The link works once `complete` has had the other end's answer.
  static std::unique_ptr<SharedLink> offer(uint64_t run, Arena& arena);
  /// Null when the offer cannot be taken up, and the two then keep to their socket.
  static std::unique_ptr<SharedLink> accept(uint64_t run, Arena& arena, const wire::Attach& offer);

  SharedLink(Arena& arena, std::shared_ptr<Mapping> rings, bool offered);

  /// What the other end needs: the offer, or the answer to it.
  [[nodiscard]] wire::Attach introduction(const WakePipe& own_wake_pipe) const;
  bool complete(const wire::Attach& other);  // Maps the other end's arena. False if it cannot.
  [[nodiscard]] bool works() const { return other_arena_ != nullptr; }

  /// False when the message must go through the socket after all.
  [[nodiscard]] bool send(Message& message);
  /// Returns finished loans in an empty message. Ordinarily they travel with the next message.
  void return_loans();
  /// Wakes the other end, if it sleeps and something has been sent.
  void flush();

  [[nodiscard]] std::optional<Message> receive();
  [[nodiscard]] bool has_messages() const { return works() && !in_.empty(); }
  void set_sleeping(bool sleeping) { in_.set_reader_sleeps(sleeping); }

 private:
  struct FinishedLoans;

  [[nodiscard]] bool borrow_frames(Message& message);

  Arena& arena_;
  std::shared_ptr<Mapping> rings_;
  Ring& in_;
  Ring& out_;
  std::shared_ptr<Mapping> other_arena_;
  Descriptor other_wake_pipe_;

  std::map<uint64_t, Blob> lent_;
  uint64_t last_loan_ = 0;
  std::shared_ptr<FinishedLoans> finished_loans_;
  std::string bytes_;  // Scratch space for one serialised header.
  bool unflushed_ = false;
};

}  // namespace edl
