// Decides the boundaries: the model versions (counts of training steps) at which the master ends an
// epoch, evaluates, saves or stops. A segment is a group of data files that are trained on
// together. `plan.scoring_data` is the validation data, if any. With `data.follow`, the job keeps
// waiting for new data files. A `baseline` is the metrics of a constant predictor.
#include "core/master/boundary_rules.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>

#include "core/base/mapped.h"
#include "core/features/task_options.h"

namespace edl {
namespace {

bool falls_on(int64_t version, std::optional<int64_t> period) {
  return period && version > 0 && version % *period == 0;
}

/// The validation paths relative to the training data, so that moving a project changes nothing.
std::vector<std::filesystem::path> relative_validation_paths(const DataOptions& data) {
  return mapped(data.validation, [&](const std::filesystem::path& path) {
    return path.is_absolute() ? path.lexically_relative(data.train.at(0)) : path;
  });
}

/// The decision threshold, if the monitored metric depends on one.
std::optional<double> monitored_threshold(const Job& job) {
  constexpr auto threshold_metrics =
      std::to_array<std::string_view>({"accuracy", "precision", "recall", "f1"});
  const std::string& monitor = job.evaluation.monitor;  // Such as `f1` or `click.f1`.
  if (std::ranges::count(threshold_metrics, monitor.substr(monitor.rfind('.') + 1)) == 0)
    return std::nullopt;
  const TaskOptions task = label_options(job.data, monitor.substr(0, monitor.find('.')));
  return task.threshold.value_or(job.predict.threshold.value_or(Target().threshold));
}

/// Whether the plan's evaluation scores are comparable with the best score in `state`, which comes
/// from a checkpoint of the job `before`.
bool scores_are_comparable(const Plan& plan, const Job& before, const TrainingState& state) {
  const Job& now = plan.job;
  if (!plan.scoring_data) return !state.evaluated_version;
  const int64_t total = ceil_div(plan.scoring_data->records, now.train.minibatch_size);
  const auto scored_minibatches = [total](const Job& job) {
    return std::min(total, job.evaluation.max_minibatches.value_or(total));
  };
  const bool same_data =
      state.validation_fingerprint.empty()
          ? relative_validation_paths(now.data) == relative_validation_paths(before.data)
          : state.validation_fingerprint == plan.scoring_data->fingerprint;
  // `data.group` is the column whose values group the records for ranking metrics.
  if (now.data.group != before.data.group && plan.metrics.needs_groups(now.evaluation.monitor))
    return false;
  if (monitored_threshold(now) != monitored_threshold(before)) return false;
  return same_data && scored_minibatches(now) == scored_minibatches(before) &&
         now.evaluation.monitor == before.evaluation.monitor;
}

}  // namespace

// Returns the loss on a segment not yet trained on, if it is so high that training would diverge.
std::optional<double> ruinous_loss(const ScoringResult& result) {
  // The limit is this factor times a constant predictor's loss, or times 1 if that is higher.
  constexpr double ruinous_factor = 1000;
  const auto loss_in = [](const MetricValues& metrics) {
    const auto found = std::ranges::find(metrics, "loss", &MetricValues::value_type::first);
    return found == metrics.end() ? std::nullopt : found->second;
  };
  const std::optional<double> constant = loss_in(result.baseline);
  // The model's loss is missing if it is not finite, or if no record was scored. Only in the latter
  // case is the constant predictor's loss missing too.
  const double loss = loss_in(result.metrics).value_or(constant ? HUGE_VAL : 0);
  const bool is_tolerable = loss < ruinous_factor * std::max(1.0, constant.value_or(0));
  return is_tolerable ? std::nullopt : std::optional(loss);
}

// `has_next` is whether another segment follows.
void BoundaryRules::set_segment(const Segment& segment, bool has_next) {
  schedule_ = Schedule(plan_.job.train, segment);
  has_next_ = has_next;
}

int64_t BoundaryRules::next_boundary(int64_t version) const {
  int64_t next = schedule_.last_version();
  const auto consider = [&](std::optional<int64_t> period, int64_t origin = 0) {
    if (!period) return;
    next = std::min(next, version + std::min(next, *period - ((version - origin) % *period)));
  };
  consider(schedule_.steps_per_epoch(), schedule_.first_version());
  consider(plan_.job.checkpoint.every_steps);
  if (plan_.scoring_data) consider(plan_.job.evaluation.every_steps);
  return next;
}

bool BoundaryRules::ends_epoch(int64_t version) const {
  return falls_on(version - schedule_.first_version(), schedule_.steps_per_epoch());
}

bool BoundaryRules::wants_checkpoint(int64_t version) const {
  return falls_on(version, plan_.job.checkpoint.every_steps);
}

bool BoundaryRules::wants_evaluation(const TrainingState& state) const {
  if (!plan_.scoring_data || state.evaluated_version == state.version) return false;
  const std::optional<int64_t> period = plan_.job.evaluation.every_steps;
  return is_over(state) || (period ? falls_on(state.version, period) : ends_epoch(state.version));
}

bool BoundaryRules::ends_segment(const TrainingState& state) const {
  return state.stopped_early || state.version >= schedule_.last_version();
}

bool BoundaryRules::is_over(const TrainingState& state) const {
  if (state.version >= plan_.job.train.max_steps.value_or(endless_version)) return true;
  return plan_.job.data.follow ? state.stopped_early : ends_segment(state) && !has_next_;
}

bool BoundaryRules::out_of_patience(const TrainingState& state) const {
  const std::optional<int64_t> patience = plan_.job.evaluation.patience;
  const int64_t last = plan_.job.data.follow ? plan_.job.train.max_steps.value_or(endless_version)
                                             : schedule_.last_version();
  return patience && state.evaluations_since_best >= std::max<int64_t>(1, *patience) &&
         state.version < last;
}

// Stores an evaluation's `metrics` in `state`. Returns true if they are the best so far.
bool BoundaryRules::record_evaluation(const MetricValues& metrics, TrainingState& state) const {
  state.evaluated_version = state.version;
  state.metrics = metrics;
  state.validation_fingerprint = plan_.scoring_data->fingerprint;

  const std::string& monitor = plan_.job.evaluation.monitor;
  const auto watched = std::ranges::find(metrics, monitor, &MetricValues::value_type::first);
  const std::optional<double> score = watched == metrics.end() ? std::nullopt : watched->second;
  // A merit is higher for a better score, whether the metric should rise or fall.
  const auto merit = [&](double value) {
    return plan_.metrics.higher_is_better_value(monitor, value);
  };
  const bool is_best = score && std::isfinite(*score) &&
                       (!state.best_score || merit(*score) > merit(*state.best_score));
  if (is_best) {
    state.best_score = score;
    state.best_version = state.version;
    state.evaluations_since_best = 0;
  } else if (score) {  // An undefined metric does not show that the model stopped improving.
    ++state.evaluations_since_best;
  }
  state.stopped_early |= out_of_patience(state);
  return is_best;
}

// The state in which to resume from the checkpoint that `manifest` describes.
TrainingState BoundaryRules::resumed(const Manifest& manifest) const {
  TrainingState state = manifest.state;
  const Job before = job_from_toml(manifest.provenance.job, "the checkpoint");
  if (!scores_are_comparable(plan_, before, state)) {
    state.evaluated_version.reset();
    state.metrics.clear();
    state.baseline.clear();
    state.best_score.reset();
    state.best_version.reset();
    state.evaluations_since_best = 0;
    state.stopped_early = false;
  }
  if (plan_.job.evaluation.patience != before.evaluation.patience) state.stopped_early = false;
  state.stopped_early |= out_of_patience(state);
  return state;
}

}  // namespace edl
