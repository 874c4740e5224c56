#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include "core/protocol/message.h"

namespace edl {

/// Receives the numbered messages that a parameter server streams to its replica (a standby copy of
/// the server). It puts them in order, and drops duplicates.
/// Invariant: `entries_` has every number in (`taken_`, `received_`].
class ReplicaInbox {
 public:
  void add(Message entry) {
    const uint64_t number = entry.header.request();  // Here it is the sequence number.
    if (number > received_) entries_[number] = std::move(entry);
    while (entries_.contains(received_ + 1)) ++received_;
  }

  /// The number up to which every message has arrived.
  [[nodiscard]] uint64_t received() const { return received_; }

  [[nodiscard]] std::optional<Message> take() {
    if (taken_ == received_) return std::nullopt;
    return std::move(entries_.extract(++taken_).mapped());
  }

 private:
  std::map<uint64_t, Message> entries_;
  uint64_t received_ = 0;
  uint64_t taken_ = 0;
};

}  // namespace edl
