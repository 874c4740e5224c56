#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/runtime/role.h"

namespace edl {

/// The parameter server of each shard of the model's weights, and the request counter. All of a
/// worker's Exchanges share them.
struct ShardLinks {
  Outbox& outbox;
  std::vector<NodeId> servers;
  uint64_t last_request = 0;  // The id of the latest request.
};

/// One request from a worker to the server of every shard: a pull of weights or a push of
/// gradients. The request is repeated until each server has answered.
class Exchange {
 public:
  explicit Exchange(ShardLinks& links) : links_(links) {}

  struct Call {
    Message request;
    /// For a push: `request` without the parts of the gradient that the worker sent during its
    /// backward pass. The first try sends this, and repeats send `request`.
    std::optional<Message> shorter_first_request;
    /// For a pull: the size of the weights that a successful answer must carry.
    size_t answer_bytes = 0;
  };

  /// Sends one call to each shard, and abandons any calls that are still unanswered.
  void start(std::vector<Call> calls);
  void clear();
  /// Call this when the shard has a new server. Repeats the shard's call at once, if unanswered.
  void redirect(size_t shard);

  /// Accepts a server's answer. False if it belongs to another exchange, or does not fit the call.
  bool take(Message& answer);
  /// Call this on every timer tick. Repeats the unanswered calls when a retry is due.
  void tick();

  [[nodiscard]] bool is_pending() const { return missing_ > 0; }
  [[nodiscard]] bool answered() const { return missing_ == 0 && !answers_.empty(); }
  [[nodiscard]] const std::vector<Message>& answers() const { return answers_; }

  /// The most ticks for which any shard has stayed silent after a request to it was repeated.
  [[nodiscard]] int64_t ignored_ticks() const;
  /// Whether the shard has stayed silent since its request was repeated.
  [[nodiscard]] bool is_ignored_by(size_t shard) const;

 private:
  struct Waiting {
    Call call;
    std::optional<int64_t> ignored_ticks;  // Unset until the call has been repeated.
  };

  ShardLinks& links_;
  uint64_t request_ = 0;                         // The id of the current request.
  std::vector<std::optional<Waiting>> waiting_;  // Per shard, until it answers.
  std::vector<Message> answers_;
  size_t missing_ = 0;  // The number of shards that have not answered.
  Retry retry_;         // Times the repeats.
};

}  // namespace edl
