#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "core/base/shape.h"
#include "core/dataset/segment.h"
#include "core/job/job.h"

namespace edl {

/// Names a minibatch: the `index`-th of the `pass`-th pass over the data.
struct MinibatchNumber {
  int64_t pass = 0;
  int64_t index = 0;

  bool operator==(const MinibatchNumber&) const = default;
};

/// The last model version (a count of applied steps) of a job that has no end.
constexpr int64_t endless_version = std::numeric_limits<int64_t>::max() / 4;

/// Assigns the minibatches of one segment (files that are trained on together) to steps. Step s
/// leads from version s to s + 1. A slot is a minibatch's place in a step. A step combines
/// `grads_to_wait` minibatches' gradients, or one in async mode. A step never spans two passes, so
/// a pass's last step may have fewer slots.
class Schedule {
 public:
  Schedule(const TrainOptions& train, const Segment& segment)
      : first_version_(segment.first_version),
        first_epoch_(segment.first_epoch),
        slots_(train.is_async() ? 1 : train.grads_to_wait),
        minibatches_(std::max<int64_t>(1, ceil_div(segment.records, train.minibatch_size))),
        steps_per_pass_(ceil_div(minibatches_, slots_)),
        steps_per_epoch_(train.steps_per_epoch > 0 ? train.steps_per_epoch : steps_per_pass_),
        last_version_(std::min(
            first_version_ +
                (std::min(train.epochs, endless_version / steps_per_epoch_) * steps_per_epoch_),
            train.max_steps.value_or(endless_version))) {}

  /// The schedule of the first segment.
  Schedule(const TrainOptions& train, int64_t records)
      : Schedule(train, Segment{.records = records}) {}

  [[nodiscard]] int64_t first_version() const { return first_version_; }
  [[nodiscard]] int64_t last_version() const { return last_version_; }
  [[nodiscard]] int64_t steps_per_epoch() const { return steps_per_epoch_; }
  [[nodiscard]] int64_t max_minibatches_per_step() const { return std::min(slots_, minibatches_); }

  [[nodiscard]] int64_t slots_in(int64_t step) const {
    return std::min(slots_, minibatches_ - minibatch(step, 0).index);
  }

  [[nodiscard]] MinibatchNumber minibatch(int64_t step, int64_t slot) const {
    step -= first_version_;
    return {.pass = first_epoch_ + (step / steps_per_pass_),
            .index = (step % steps_per_pass_ * slots_) + slot};
  }

  /// The epoch, from 1, whose step led to `version`.
  [[nodiscard]] int64_t epoch_at(int64_t version) const {
    return first_epoch_ +
           std::max<int64_t>(1, ceil_div(version - first_version_, steps_per_epoch_));
  }

 private:
  int64_t first_version_;
  int64_t first_epoch_;  // The number of epochs before this segment.
  int64_t slots_;        // Per full step.
  int64_t minibatches_;  // Per pass.
  int64_t steps_per_pass_;
  int64_t steps_per_epoch_;  // An epoch is one pass, unless the job sets `steps_per_epoch`.
  int64_t last_version_;
};

/// The version at which the job ends, if `segment` is its last segment so far. With `data.follow`,
/// the job keeps training on new files as they appear.
inline int64_t last_version_of(const Job& job, const Segment& segment) {
  return job.data.follow ? job.train.max_steps.value_or(endless_version)
                         : Schedule(job.train, segment).last_version();
}

}  // namespace edl
