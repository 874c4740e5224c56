#pragma once

#include <cstdint>
#include <memory>

#include "core/server/shard.h"

namespace edl {

/// Collects the gradients that workers push to a parameter server, and applies them to its shard of
/// the weights as optimizer steps, by the rules of sync or async training.
class GradientAccumulator {
 public:
  enum class PushResult : uint8_t {
    accepted,
    repeated,  // This minibatch's gradient has been accepted before.
    stale,     // Async: computed from weights more than `max_staleness` versions old.
    later,     // No room now. The worker will push again.
    invalid,   // No worker of this job would send such a push.
  };

  virtual ~GradientAccumulator() = default;

  /// `push` is the header of the worker's message that carried `gradient`.
  [[nodiscard]] virtual PushResult offer(const wire::Push& push, Gradient gradient) = 0;

  /// Applies a step whose gradients are all in, but which had to wait, as when a checkpoint being
  /// written needed the embedding tables unchanged.
  virtual void apply_postponed_step() {}

  /// The first step that has not been applied yet.
  [[nodiscard]] virtual int64_t first_unapplied_step() const = 0;

  /// Whether a minibatch's gradient has been accepted. `slot` is the minibatch's place in its step.
  [[nodiscard]] virtual bool has(int64_t step, int64_t slot) const = 0;

  /// Whether the accumulator holds no gradient that the shard has yet to apply.
  [[nodiscard]] virtual bool is_between_steps() const { return true; }

  /// Between steps, `export_state` and `restore` copy the accumulator's state to a replica.
  virtual void export_state(wire::ShardState& /*state*/) const {}
  virtual void restore(const wire::ShardState& /*state*/) {}
};

std::unique_ptr<GradientAccumulator> make_sync_accumulator(Shard& shard,
                                                           const RuntimeContext& runtime);
std::unique_ptr<GradientAccumulator> make_async_accumulator(Shard& shard,
                                                            const RuntimeContext& runtime);

}  // namespace edl
