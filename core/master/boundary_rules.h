#pragma once

#include <cstdint>
#include <optional>

#include "core/checkpoint/manifest.h"
#include "core/job/plan.h"
#include "core/job/schedule.h"
#include "core/metrics/scoring_result.h"

namespace edl {

/// `result` is the model's evaluation on newly arrived data. Returns its loss if that is so high
/// that training on the data would diverge.
std::optional<double> ruinous_loss(const ScoringResult& result);

/// Decides the *boundaries*: the model versions (counts of steps applied) at which to end an epoch,
/// evaluate, save or stop.
class BoundaryRules {
 public:
  explicit BoundaryRules(const Plan& plan)
      : plan_(plan), schedule_(plan.job.train, plan.train.records) {}

  /// Schedules the steps of `segment`, a group of data files that are trained on together.
  /// `has_next` says whether another segment, of files that were added later, follows it.
  void set_segment(const Segment& segment, bool has_next);
  [[nodiscard]] const Schedule& schedule() const { return schedule_; }

  /// The first boundary above `version` that the job's step counts fix. A request to stop, or a
  /// checkpoint that falls due by the clock, may bring an earlier one.
  [[nodiscard]] int64_t next_boundary(int64_t version) const;

  [[nodiscard]] bool ends_epoch(int64_t version) const;
  [[nodiscard]] bool wants_checkpoint(int64_t version) const;
  [[nodiscard]] bool wants_evaluation(const TrainingState& state) const;
  [[nodiscard]] bool ends_segment(const TrainingState& state) const;
  /// Whether training is finished.
  [[nodiscard]] bool is_over(const TrainingState& state) const;

  /// Stores `metrics` in `state` as the evaluation of `state.version`. Returns true when they are
  /// the best so far.
  bool record_evaluation(const MetricValues& metrics, TrainingState& state) const;

  /// The training state with which to resume from a checkpoint. Early stopping is judged anew,
  /// since the job's patience may have changed. The checkpoint's evaluation scores are forgotten if
  /// the job now monitors a different metric, or validates on different records.
  [[nodiscard]] TrainingState resumed(const Manifest& manifest) const;

 private:
  [[nodiscard]] bool out_of_patience(const TrainingState& state) const;

  const Plan& plan_;
  Schedule schedule_;
  bool has_next_ = false;  // Whether another segment follows the current one.
};

}  // namespace edl
