#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/runtime/role.h"

namespace edl {

/// The servers and the request counter, shared by all of a worker's exchanges.
struct ShardLinks {
  Outbox& outbox;
  std::vector<NodeId> servers;
  uint64_t last_request = 0;
};

/// One request to every shard, repeated until each has answered.
class Exchange {
 public:
  explicit Exchange(ShardLinks& links) : links_(links) {}

  struct Call {
    Message request;
    /// A smaller form of the request, sent first. Repeats send `request`.
    std::optional<Message> first_try;
    /// The size of the frame that a served pull must bring.
    size_t answer_bytes = 0;
  };

  /// Sends one call to each shard, and abandons any calls that are still open.
  void start(std::vector<Call> calls);
  void clear();
  /// Repeats the shard's call at once, if it is open. For a shard that has a new server.
  void redirect(size_t shard);

  /// False when the message belongs to another exchange, or makes no sense in this one.
  bool take(Message& answer);
  void tick();

  [[nodiscard]] bool open() const { return missing_ > 0; }
  [[nodiscard]] bool answered() const { return missing_ == 0 && !answers_.empty(); }
  [[nodiscard]] const std::vector<Message>& answers() const { return answers_; }

  /// For how many ticks some shard has ignored a repeated request.
  [[nodiscard]] int64_t ignored_ticks() const;
  [[nodiscard]] bool is_ignored_by(size_t shard) const;

 private:
  struct Waiting {
    Call call;
    std::optional<int64_t> ignored_ticks;
  };

  ShardLinks& links_;
  uint64_t request_ = 0;
  std::vector<std::optional<Waiting>> waiting_;  // Per shard, until it answers.
  std::vector<Message> answers_;
  size_t missing_ = 0;
  Retry retry_;
};

}  // namespace edl
