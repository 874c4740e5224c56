#pragma once

#include <cstdint>
#include <optional>

#include "core/base/maths.h"
#include "core/protocol/message.h"
#include "core/runtime/time.h"

namespace edl {

/// Measures recent throughput and loss, and the total training time. Its clock starts when workers
/// are first given steps, and pauses during evaluations.
class ThroughputMeter {
 public:
  /// Starts or resumes the clock.
  void start_clock(Instant now) { sampled_at_ = sampled_at_.value_or(now); }
  void pause() { sampled_at_.reset(); }

  /// Takes a reading. `version` counts the steps so far, and `totals` sum over all their records.
  void sample(Instant now, int64_t version, const wire::Totals& totals) {
    if (!version_) totals_ = totals;
    const Seconds passed = sampled_at_ ? now - *sampled_at_ : Seconds::zero();
    if (sampled_at_) sampled_at_ = now;
    const double kept = maths::exp(-passed / decay_time);
    total_time_ += passed;
    seconds_ = (kept * seconds_) + passed.count();
    steps_ = (kept * steps_) + static_cast<double>(version - version_.value_or(version));
    records_ = (kept * records_) + static_cast<double>(totals.records() - totals_.records());
    weight_ = (kept * weight_) + (totals.weight() - totals_.weight());
    loss_sum_ = (kept * loss_sum_) + (totals.loss_sum() - totals_.loss_sum());
    version_ = version;
    totals_ = totals;
  }

  [[nodiscard]] Seconds total_time() const { return total_time_; }
  [[nodiscard]] double steps_per_second() const { return seconds_ > 0 ? steps_ / seconds_ : 0; }
  [[nodiscard]] double records_per_second() const { return seconds_ > 0 ? records_ / seconds_ : 0; }
  [[nodiscard]] std::optional<double> loss() const {
    return weight_ > 0 ? std::optional(loss_sum_ / weight_) : std::nullopt;
  }

 private:
  static constexpr Seconds decay_time{2};  // The time constant of the decaying sums below.

  std::optional<Instant> sampled_at_;  // Unset while the clock is stopped.
  std::optional<int64_t> version_;     // This and `totals_` are from the last reading.
  wire::Totals totals_;
  Seconds total_time_{};

  // Exponentially decaying sums.
  double seconds_ = 0;
  double steps_ = 0;
  double records_ = 0;
  double weight_ = 0;  // The records' weights in the loss.
  double loss_sum_ = 0;
};

}  // namespace edl
