#pragma once

#include <cstdint>
#include <memory>

#include "core/server/shard.h"

namespace edl {

/// Turns pushed gradients into steps of a shard, by the rules of sync or async training.
class GradientAccumulator {
 public:
  enum class PushResult : uint8_t {
    accepted,
    repeated,  // The shard has this minibatch already.
    stale,     // Async: computed from weights more than `max_staleness` versions old.
    later,     // No room now. The worker will push again.
    invalid,   // No worker of this job would send it.
  };

  virtual ~GradientAccumulator() = default;

  [[nodiscard]] virtual PushResult offer(const wire::Push& push, Gradient gradient) = 0;

  /// Applies a complete step that was delayed because the shard could not step.
  virtual void resume() {}

  /// The first step that is not applied.
  [[nodiscard]] virtual int64_t position() const = 0;

  [[nodiscard]] virtual bool has(int64_t step, int64_t slot) const = 0;

  /// Whether it holds no gradient that the shard has yet to apply.
  [[nodiscard]] virtual bool is_between_steps() const { return true; }

  /// Between steps, `describe` and `restore` copy the accumulator's state to a replica.
  virtual void describe(wire::ShardState& /*state*/) const {}
  virtual void restore(const wire::ShardState& /*state*/) {}
};

std::unique_ptr<GradientAccumulator> make_sync_accumulator(Shard& shard,
                                                           const RoleContext& runtime);
std::unique_ptr<GradientAccumulator> make_async_accumulator(Shard& shard,
                                                            const RoleContext& runtime);

}  // namespace edl
