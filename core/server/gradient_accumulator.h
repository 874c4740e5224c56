// The rules by which pushes become steps.
#pragma once

#include <cstdint>
#include <memory>

#include "core/server/shard.h"

namespace edl {

class GradientAccumulator {
 public:
  enum class PushResult : uint8_t {
    accepted,
    repeated,  // The shard has this minibatch already.
    stale,
    later,     // No room now. The worker will push again.
    nonsense,  // No worker of this job would send it.
  };

  virtual ~GradientAccumulator() = default;

  [[nodiscard]] virtual PushResult offer(const wire::Push& push, Gradient gradient) = 0;

  /// Takes a step that had to wait for the shard.
  virtual void resume() {}

  /// Every step below it is applied.
  [[nodiscard]] virtual int64_t position() const = 0;

  [[nodiscard]] virtual bool has(int64_t step, int64_t slot) const = 0;
};

std::unique_ptr<GradientAccumulator> make_sync_accumulator(Shard& shard,
                                                           const RoleContext& runtime);
std::unique_ptr<GradientAccumulator> make_async_accumulator(Shard& shard,
                                                            const RoleContext& runtime);

}  // namespace edl
