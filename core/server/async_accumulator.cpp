#include <algorithm>
#include <set>

#include "core/server/gradient_accumulator.h"

namespace edl {
namespace {

/// For asynchronous training: applies each minibatch's gradient to the shard (this server's part of
/// the weights) as it arrives, and only once. A step is one minibatch, so its `slot` is always 0.
class AsyncAccumulator final : public GradientAccumulator {
 public:
  AsyncAccumulator(Shard& shard, const TrainOptions& options)
      : shard_(shard), options_(options), position_(shard.version()) {}

  /// `push` is the worker's message that brought the gradient. Its `gradient_version` is the
  /// version (count of steps) of the weights on which the gradient was computed.
  PushResult offer(const wire::Push& push, Gradient gradient) override {
    // Repeats are checked before staleness: a resent copy of an accepted push may be stale by now,
    // and the answer `stale` would make the worker compute that minibatch again.
    if (has(push.step(), 0)) return PushResult::repeated;
    if (push.gradient_version() < 0) return PushResult::invalid;
    const int64_t staleness = shard_.version() - push.gradient_version();
    if (options_.max_staleness && staleness > *options_.max_staleness) return PushResult::stale;
    // The shard cannot step while a checkpoint needs it unchanged, or after divergence.
    if (!shard_.can_step()) return PushResult::later;

    const int64_t divisor = options_.lr_staleness_modulation ? std::max<int64_t>(1, staleness) : 1;
    shard_.step({&gradient, 1}, /*rate_divisor=*/static_cast<float>(divisor));
    shard_.count_staleness(std::max<int64_t>(0, staleness));
    applied_.insert(push.step());
    while (applied_.erase(position_) > 0) ++position_;
    return PushResult::accepted;
  }

  [[nodiscard]] int64_t first_unapplied_step() const override { return position_; }

  [[nodiscard]] bool has(int64_t step, int64_t /*slot*/) const override {
    return step < position_ || applied_.contains(step);
  }

  /// `export_state` and `restore` copy the accumulator to a replica of the shard.
  void export_state(wire::ShardState& state) const override {
    state.set_position(position_);
    state.mutable_applied()->Assign(applied_.begin(), applied_.end());
  }

  void restore(const wire::ShardState& state) override {
    position_ = state.position();
    applied_ = {state.applied().begin(), state.applied().end()};
  }

 private:
  Shard& shard_;
  const TrainOptions& options_;
  int64_t position_;           // The first step that is not applied.
  std::set<int64_t> applied_;  // The applied steps above `position_`.
};

}  // namespace

std::unique_ptr<GradientAccumulator> make_async_accumulator(Shard& shard,
                                                            const RuntimeContext& runtime) {
  return std::make_unique<AsyncAccumulator>(shard, runtime.plan.job.train);
}

}  // namespace edl
