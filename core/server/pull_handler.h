#pragma once

#include <functional>
#include <vector>

#include "core/runtime/role.h"
#include "core/server/gradient_accumulator.h"
#include "core/server/shard.h"

namespace edl {

/// Answers workers' pulls: requests for dense weights or embedding rows from a shard, this
/// parameter server's part of the model. In sync training, a pull for a model version that the
/// shard has not reached yet is held. A pull never changes the shard.
class PullHandler {
 public:
  using Reply = std::function<void(const Message& pull, Message answer)>;

  PullHandler(const Shard& shard, const GradientAccumulator& accumulator, const StateLayout& layout,
              Reply reply)
      : shard_(shard), accumulator_(accumulator), layout_(layout), reply_(std::move(reply)) {}

  /// Answers `pull` now, or holds it.
  void take(Message pull);

  /// Answers the held pulls whose version the shard has now reached.
  void answer_held_pulls();

  /// Drops the held pulls of `worker`.
  void forget(NodeId worker);

 private:
  void hold(Message pull);
  void answer(const Message& request);

  const Shard& shard_;
  const GradientAccumulator& accumulator_;  // Tells which of a step's gradients have arrived.
  const StateLayout& layout_;
  Reply reply_;
  std::vector<Message> held_;  // Per worker, at most one pull of dense weights and one of rows.
};

}  // namespace edl
