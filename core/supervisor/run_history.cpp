// The launching process's record of a job's progress and faults, built from the master's reports
// and kept for the user and for a replacement master. A generation begins whenever the job starts
// or rolls back to a checkpoint. A segment is a group of files that are trained on together,
// `slots_` is the most minibatches in one step, and a notice is a warning or an event to show.
// A version counts optimizer steps, and `last_version_` is where the present segment ends.
#include "core/supervisor/run_history.h"

#include <algorithm>
#include <utility>

#include "core/job/added_files.h"
#include "core/job/schedule.h"
#include "core/protocol/wire_metrics.h"

namespace edl {
namespace {

constexpr size_t faults_remembered = 100;

Progress::Phase progress_phase(wire::Report::Phase phase) {
  switch (phase) {
    case wire::Report::STARTING:
      return Progress::Phase::starting;
    case wire::Report::TRAINING:
      return Progress::Phase::training;
    case wire::Report::EVALUATING:
      return Progress::Phase::evaluating;
    case wire::Report::PREDICTING:
      return Progress::Phase::predicting;
    case wire::Report::WAITING:
      return Progress::Phase::waiting;
    default:
      return Progress::Phase::saving;
  }
}

}  // namespace

RunHistory::RunHistory(const Plan& plan, Observer& observer)
    : observer_(observer), last_version_(last_version_of(plan.job, last_segment_of(plan))) {
  const TrainOptions& train = plan.job.train;
  if (train.is_async()) return;
  // `grads_to_wait` is the minibatches in a full step. `data.follow` trains on files yet to come.
  slots_ = plan.job.data.follow ? train.grads_to_wait
                                : Schedule(train, last_segment_of(plan)).max_minibatches_per_step();
}

void RunHistory::begin_generation(const StartingPoint& point) {
  for (const std::string& warning : point.warnings) observer_.warning({.message = warning});
  if (++generations_ == 1) {
    start_version_ = point.version;
    start_records_ = point.records_trained;
  }
  steps_replayed_ += std::max<int64_t>(0, report_.version() - point.version);
  forget_master();
  master_state_.reset();
  const int64_t records_scored = report_.records_scored();
  report_.Clear();
  report_.set_version(point.version);
  report_.set_records_trained(point.records_trained);
  report_.set_records_scored(records_scored);
}

// Called when the master is replaced. `earlier_seconds_` is the training time of earlier masters.
void RunHistory::forget_master() {
  earlier_seconds_ += report_.train_seconds();
  report_.clear_train_seconds();
  notices_received_ = 0;
  report_serial_ = 0;
}

// A report leaves out the `segments_kept` leading segments that `master_state_` already has.
void RunHistory::keep_state(wire::MasterState state) {
  google::protobuf::RepeatedPtrField<std::string> segments;
  if (master_state_) segments.Swap(master_state_->mutable_segments());
  while (std::cmp_greater(segments.size(), state.segments_kept())) segments.RemoveLast();
  segments.MergeFrom(state.segments());
  state.mutable_segments()->Swap(&segments);
  master_state_ = std::move(state);
}

// Called when the starting checkpoint proves damaged: the next generation then counts as the first.
bool RunHistory::retract_first_start() {
  if (generations_ > 1) return false;
  generations_ = 0;
  report_.Clear();
  return true;
}

bool RunHistory::take(const wire::Report& report) {
  if (report.serial() <= report_serial_) return false;
  report_serial_ = report.serial();
  // The master waits for a receipt before it drops its notices, and before it acts on a state that
  // a replacement master would need (`wants_answer`).
  master_waits_ = report.wants_answer() || report.notices_size() > 0;
  if (report.has_state()) keep_state(report.state());
  const int64_t records_scored = std::max(report.records_scored(), report_.records_scored());
  // A new master does not know how far training is until the parameter servers have answered.
  if (report.phase() != wire::Report::STARTING || !under_way()) report_ = report;
  report_.clear_state();
  if (report.last_version() > 0) last_version_ = report.last_version();
  report_.set_records_scored(records_scored);
  // How many of the `fault_count_` faults a master has logged.
  faults_recorded_ = std::max(faults_recorded_, report.faults_recorded());
  uint64_t number = report.first_notice();
  for (const wire::Notice& notice : report.notices()) {
    if (number++ < notices_received_) continue;
    notices_received_ = number;
    if (notice.is_warning()) {
      observer_.warning({.message = notice.text()});
    } else {
      observer_.event(notice.text());
    }
  }
  return true;
}

void RunHistory::add_fault(const wire::Peer& peer, const std::string& cause) {
  if (faults_.size() == faults_remembered) faults_.pop_front();
  wire::Fault& fault = faults_.emplace_back();
  *fault.mutable_peer() = peer;
  fault.set_cause(cause);
  fault.set_version(version());
  ++fault_count_;
}

void RunHistory::count_restart(wire::Kind kind) {
  if (kind == wire::WORKER) ++restarts_.worker;
  if (kind == wire::SERVER || kind == wire::REPLICA) ++restarts_.server;
  if (kind == wire::MASTER) ++restarts_.master;
}

void RunHistory::show_progress(int64_t workers) const {
  observer_.progress({.phase = progress_phase(report_.phase()),
                      .version = version(),
                      .last_version = last_version_,
                      .epoch = std::max<int64_t>(1, report_.epoch()),
                      .loss = report_.has_loss() ? std::optional(report_.loss()) : std::nullopt,
                      .records_per_second = report_.records_per_second(),
                      .scored_minibatches = report_.scored_minibatches(),
                      .total_minibatches_to_score = report_.scoring_minibatches(),
                      .workers = workers});
}

bool RunHistory::owes_master_an_update() const {
  return master_waits_ || faults_recorded_ < fault_count_;
}

void RunHistory::fill_in(wire::SupervisorUpdate& supervisor_update) const {
  supervisor_update.set_report_received(report_serial_);
  supervisor_update.set_notices_received(notices_received_);
  const uint64_t oldest = fault_count_ - faults_.size();
  supervisor_update.set_first_fault(std::max(oldest, faults_recorded_));
  for (uint64_t number = supervisor_update.first_fault(); number < fault_count_; ++number) {
    *supervisor_update.add_faults() = faults_[number - oldest];
  }
}

void RunHistory::fill_in(wire::RunStatus& status) const {
  *status.mutable_report() = report_;
  for (const wire::Fault& fault : faults_) *status.add_faults() = fault;
  status.set_worker_restarts(restarts_.worker);
  status.set_server_restarts(restarts_.server);
  status.set_master_restarts(restarts_.master);
  status.set_steps_replayed(steps_replayed_);
  status.set_last_version(last_version_);
  status.set_slots(slots_);
}

Outcome RunHistory::outcome() const {
  Outcome outcome{.start_version = start_version_,
                  .model_version = version(),
                  .records_trained = report_.records_trained(),
                  .records_scored = report_.records_scored(),
                  .train_seconds = earlier_seconds_ + report_.train_seconds(),
                  .weights_digest = report_.weights_digest(),
                  .stopped_early = report_.stopped_early(),
                  .restarts = restarts_,
                  .steps_replayed = steps_replayed_};
  if (outcome.train_seconds > 0) {
    const int64_t records = std::max<int64_t>(0, outcome.records_trained - start_records_);
    outcome.records_per_second = static_cast<double>(records) / outcome.train_seconds;
  }
  if (report_.has_best_version()) outcome.best_version = report_.best_version();
  outcome.metrics = from_wire(report_.metrics());
  outcome.baseline = from_wire(report_.baseline());  // A constant predictor's metrics.
  // Findings are the metrics of slices of the data, and the columns' importances.
  for (const wire::Finding& finding : report_.findings())
    outcome.findings.push_back(from_wire(finding));
  return outcome;
}

}  // namespace edl
