#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "core/base/shape.h"
#include "core/job/job.h"

namespace edl {

/// Names a minibatch: the `index`-th of the `pass`-th pass over the data.
struct MinibatchNumber {
  int64_t pass = 0;
  int64_t index = 0;

  bool operator==(const MinibatchNumber&) const = default;
};

/// Which minibatches make which step. Step s leads from version s to s + 1, and in async mode it
/// is a single minibatch. A step never spans two passes, so a pass's last may have fewer slots.
class Schedule {
 public:
  Schedule(const TrainOptions& train, int64_t records)
      : slots_(train.is_async() ? 1 : train.grads_to_wait),
        minibatches_(std::max<int64_t>(1, ceil_div(records, train.minibatch_size))),
        steps_per_pass_(ceil_div(minibatches_, slots_)),
        steps_per_epoch_(train.steps_per_epoch > 0 ? train.steps_per_epoch : steps_per_pass_),
        last_version_(std::min(std::min(train.epochs, far / steps_per_epoch_) * steps_per_epoch_,
                               train.max_steps.value_or(far))) {}

  [[nodiscard]] int64_t last_version() const { return last_version_; }
  [[nodiscard]] int64_t steps_per_epoch() const { return steps_per_epoch_; }
  [[nodiscard]] int64_t max_slots() const { return std::min(slots_, minibatches_); }

  [[nodiscard]] int64_t slots_in(int64_t step) const {
    return std::min(slots_, minibatches_ - minibatch(step, 0).index);
  }

  [[nodiscard]] MinibatchNumber minibatch(int64_t step, int64_t slot) const {
    return {.pass = step / steps_per_pass_, .index = (step % steps_per_pass_ * slots_) + slot};
  }

  /// The epoch, from 1, whose step led to `version`.
  [[nodiscard]] int64_t epoch_at(int64_t version) const {
    return std::max<int64_t>(1, ceil_div(version, steps_per_epoch_));
  }

 private:
  static constexpr int64_t far = std::numeric_limits<int64_t>::max() / 4;

  int64_t slots_;
  int64_t minibatches_;
  int64_t steps_per_pass_;
  int64_t steps_per_epoch_;
  int64_t last_version_;
};

}  // namespace edl
