#pragma once

#include <functional>
#include <vector>

#include "core/runtime/role.h"
#include "core/server/gradient_accumulator.h"
#include "core/server/shard.h"

namespace edl {

/// Answers pulls, and holds those that wait for a step. A pull never changes the shard.
class PullHandler {
 public:
  using Reply = std::function<void(const Message& pull, Message answer)>;

  PullHandler(const Shard& shard, const GradientAccumulator& accumulator, const StateLayout& layout,
              Reply reply)
      : shard_(shard), accumulator_(accumulator), layout_(layout), reply_(std::move(reply)) {}

  void take(Message pull);

  /// Answers the held pulls whose version has come.
  void release();

  void forget(NodeId worker);

 private:
  void hold(Message pull);
  void answer(const Message& request);

  const Shard& shard_;
  const GradientAccumulator& accumulator_;
  const StateLayout& layout_;
  Reply reply_;
  std::vector<Message> held_;  // At most one for weights and one for rows per worker.
};

}  // namespace edl
