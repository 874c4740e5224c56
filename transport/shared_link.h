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

/// One end of a shared-memory link between two processes of a host. Message headers go through a
/// ring buffer. A frame (a message's binary payload) is not copied: it stays in the sender's arena
/// of shared memory as a "loan", until the receiver has dropped its last reference to it.
/// To set the link up, one end sends an offer over a socket, and the other accepts and answers it.
class SharedLink {
 public:
  /// Creates the offering end, or returns null without shared memory. The link works once the other
  /// end's answer is passed to `finish_attaching`. `run` is the training run's id, which must be
  /// the same at both ends.
  static std::unique_ptr<SharedLink> offer(uint64_t run, Arena& arena);
  /// Creates the accepting end. On failure it returns null, and the processes use their socket.
  static std::unique_ptr<SharedLink> accept(uint64_t run, Arena& arena, const wire::Attach& offer);

  /// `offered` is true for the offering end.
  SharedLink(Arena& arena, std::shared_ptr<Mapping> rings, bool offered);

  /// The message that lets the other end attach to this one: the offer, or the answer to it.
  [[nodiscard]] wire::Attach introduction(const WakePipe& own_wake_pipe) const;
  /// Maps the other end's arena. False if it cannot.
  bool finish_attaching(const wire::Attach& other);
  [[nodiscard]] bool is_attached() const { return other_arena_ != nullptr; }

  /// False if the caller must send the message through the socket instead.
  [[nodiscard]] bool send(Message& message);
  /// Sends an empty message to tell the other end which of its loans are no longer in use.
  /// Ordinarily that list travels with the next message.
  void return_loans();
  /// Wakes the other end, if it sleeps and something has been sent.
  void flush();

  [[nodiscard]] std::optional<Message> receive();
  [[nodiscard]] bool has_messages() const { return is_attached() && !in_.empty(); }
  void set_sleeping(bool sleeping) { in_.set_reader_sleeps(sleeping); }

 private:
  struct FinishedLoans;  // The other end's loans that this end no longer uses.

  [[nodiscard]] bool borrow_frames(Message& message);

  Arena& arena_;
  std::shared_ptr<Mapping> rings_;
  Ring& in_;
  Ring& out_;
  std::shared_ptr<Mapping> other_arena_;
  Descriptor other_wake_pipe_;  // Writing to it wakes the other end.

  std::map<uint64_t, Blob> lent_;  // The frames on loan, by loan number.
  uint64_t last_loan_ = 0;
  std::shared_ptr<FinishedLoans> finished_loans_;
  std::string header_bytes_;  // Scratch space for one serialised header.
  bool unflushed_ = false;
};

}  // namespace edl
