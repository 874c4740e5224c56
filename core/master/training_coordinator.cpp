#include <algorithm>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/checkpoint/catalog.h"
#include "core/checkpoint/state_text.h"
#include "core/job/segment_log.h"
#include "core/master/boundary_rules.h"
#include "core/master/checkpointer.h"
#include "core/master/coordinator.h"
#include "core/master/progress_meter.h"
#include "core/master/scheduler.h"
#include "core/master/segment_queue.h"
#include "core/master/throughput_meter.h"
#include "core/protocol/wire_metrics.h"
#include "core/runtime/divergence.h"
#include "core/runtime/failure.h"

namespace edl {
namespace {

/// How far ahead steps are leased, and so how long a stop may wait for the leased steps to end.
constexpr Seconds lease_horizon{0.5};
/// The share of a server's memory limit at which training stops. The rest is left for the steps
/// already leased, and for the checkpoint.
constexpr double usable_memory_share = 0.8;

/// A step's relative loss is its loss divided by the approximate loss of a model that outputs
/// zeros. The loss is "high" when that ratio is far above both 1 and its lowest value so far.
/// `high_loss_steps` rises with each step of high loss, and halves on the others.
DivergenceDetector detector_of(const wire::ShardStatus& shard) {
  DivergenceDetector detector{.high_loss_steps = shard.high_loss_steps()};
  if (shard.has_least_relative_loss()) detector.least_relative_loss = shard.least_relative_loss();
  return detector;
}

/// Runs training from boundary to boundary, by *leasing* (assigning) steps to workers. A *boundary*
/// is a model version (a count of steps) at which no step is in flight, so the model may be
/// evaluated, shown to callbacks and saved, in that order.
///
/// The data is a list of *segments*: groups of files that are imported and trained on together.
/// When a segment ends, the coordinator waits for the next one, and admits it: makes it the segment
/// that is trained on. A job with `data.follow`, which trains on files as they arrive, first
/// evaluates the model on it.
///
/// A *shard* is a parameter server. The shards' *position* is the first step that some shard has
/// not applied.
class TrainingCoordinator final : public Coordinator {
 public:
  explicit TrainingCoordinator(const CoordinatorContext& context)
      : context_(context),
        plan_(context.runtime.plan),
        rules_(plan_),
        scheduler_(plan_.job.train.is_async() ? make_async_scheduler(plan_, context.worker_pool)
                                              : make_sync_scheduler(plan_, context.worker_pool)),
        checkpointer_(context, [this] { after_saving(); }),
        segments_(context, [this] { advance(); }) {
    // `inherited` is set if this master replaces one that has failed.
    if (context.launch.has_inherited()) {
      take_over(context.launch.inherited());
    } else {
      start_from(context.launch.checkpoint());
    }
    context.event_log.start();
  }

  void advance() override {
    if (!context_.shards.ready()) return;
    const wire::ShardStatus& shard = context_.shards.slowest();
    throughput_.sample(context_.outbox.now, shard.version(), shard.totals());
    checkpointer_.advance();
    for (Stage before = Stage::done; before != stage_;) {
      before = stage_;
      stage_ = next_stage();
    }
    // A report to the supervisor (the launching process) is due if one was requested but not sent.
    if (context_.reports.is_due()) context_.report_now();
  }

  void tick() override {
    checkpointer_.tick();
    if (!is_ending()) segments_.tick();
    if (stage_ == Stage::leasing && progress_meter_.is_due()) log_progress();
  }

  void take_status(NodeId worker, const wire::WorkerStatus& status) override {
    if (stage_ == Stage::leasing && scheduler_->take_status(worker, status)) advance();
  }

  void receive_snapshot(const Message& snapshot) override {
    checkpointer_.receive_snapshot(snapshot);
    advance();
  }

  void stop() override {
    stopping_ = true;
    advance();
  }

  // A fault has rolled the run back to a checkpoint and may recur, so the next is saved early.
  void checkpoint_sooner() override { checkpointer_.expect_faults(); }

  void fill_in(wire::Report& report) const override {
    report.set_phase(phase());
    report.set_version(state_.version);
    report.set_position(state_.version);
    report.set_records_trained(state_.records_trained);
    if (stage_ == Stage::leasing) {
      const wire::ShardStatus& shard = context_.shards.slowest();
      report.set_version(shard.version());
      report.set_position(context_.shards.position());
      report.set_records_trained(state_.records_trained + shard.totals().records() -
                                 counted_.records());
    }
    report.set_train_seconds(throughput_.total_time().count());
    if (phase() != wire::Report::WAITING) {
      report.set_records_per_second(throughput_.records_per_second());
    }
    report.set_last_version(last_version_of(plan_.job, segments_.last()));
    report.set_epoch(epoch_at(report.version()));
    if (plan_.job.data.follow)
      report.set_segments(static_cast<int64_t>(segments_.current_index()) + 1);
    if (const std::optional<double> loss = throughput_.loss()) report.set_loss(*loss);
    report.set_records_scored(records_scored_);
    *report.mutable_metrics() = to_wire(state_.metrics);
    report.set_weights_digest(checkpointer_.weights_digest());
    if (state_.best_version) report.set_best_version(*state_.best_version);
    report.set_stopped_early(state_.stopped_early);
    if (memory_failure_ && phase() == wire::Report::STOPPED) {
      *report.mutable_failure() = to_failure(*memory_failure_);
    }
    fill_in(*report.mutable_state());
  }

 private:
  enum class Stage : uint8_t {
    starting,
    leasing,   // Workers train towards the next boundary.
    deciding,  // At a boundary, choosing whether to evaluate, run callbacks or save.
    evaluating,
    calling,  // The plug-ins' callbacks are running.
    saving,
    waiting,    // Waiting for the next segment.
    admitting,  // The new segment is being logged to disk, so that a restart trains on it too.
    done
  };

  void start_from(const std::string& folder) {
    Manifest manifest;
    if (!folder.empty()) manifest = open_checkpoint(context_.runtime.files, folder).manifest;
    segments_.start(std::exchange(manifest.state.segments, {}));
    rules_.set_segment(segments_.current(), segments_.next() != nullptr);
    if (folder.empty()) return;
    state_ = rules_.resumed(manifest);
    checkpointer_.resume_from(manifest);
    unsaved_ = false;
  }

  /// Restores the state last reported by the master that this one replaces.
  void take_over(const wire::MasterState& inherited) {
    std::vector<Segment> begun;
    for (const std::string& line : inherited.segments()) {
      begun.push_back(segments_from_lines(line).at(0));
    }
    segments_.start(begun);
    rules_.set_segment(segments_.current(), segments_.next() != nullptr);
    checkpointer_.take_over(inherited.saves(), begun);
    state_ = state_from_text(inherited.training());
    counted_ = inherited.counted();
    unsaved_ = inherited.unsaved();
    wants_save_ = inherited.wants_save();
    epoch_began_ = inherited.epoch_began();
    for (const wire::MasterState::Moment& moment : inherited.moments()) {
      add_moment(
          moment.is_evaluation() ? TrainingMoment::Kind::evaluation : TrainingMoment::Kind::epoch,
          from_wire(moment.metrics()));
    }
  }

  void fill_in(wire::MasterState& state) const {
    if (stage_ == Stage::starting) state.set_stage(context_.launch.inherited().stage());
    if (stage_ == Stage::leasing) state.set_stage(wire::MasterState::LEASING);
    if (stage_ == Stage::admitting) state.set_stage(wire::MasterState::ADMITTING);
    state.set_training(stage_ == Stage::leasing ? state_text_ : state_to_text(state_));
    *state.mutable_counted() = counted_;
    state.set_unsaved(unsaved_);
    state.set_wants_save(wants_save_);
    state.set_epoch_began(epoch_began_);
    for (const TrainingMoment& moment : moments_) {
      wire::MasterState::Moment& kept = *state.add_moments();
      kept.set_is_evaluation(moment.kind == TrainingMoment::Kind::evaluation);
      *kept.mutable_metrics() = to_wire(moment.metrics);
    }
    checkpointer_.fill_in(*state.mutable_saves());
    segments_.fill_in(state);
    context_.event_log.fill_in(state);
  }

  Stage first_stage() {
    progress_meter_.start(context_.shards.slowest());
    switch (context_.launch.inherited().stage()) {
      case wire::MasterState::LEASING:
        // Once the shards have sent this master their status, they refuse further steps leased by
        // earlier masters. So `received_end()`, one past the last step they accepted, is final.
        leased_earlier_ = context_.shards.received_end();
        return begin_leasing(context_.shards.position());
      case wire::MasterState::ADMITTING:
        return log_segment();
      default:
        return Stage::deciding;
    }
  }

  Stage next_stage() {
    switch (stage_) {
      case Stage::starting:
        return first_stage();
      case Stage::leasing:
        return keep_leasing();
      case Stage::deciding:
        return decide();
      case Stage::evaluating:
        if (!stopping_) return stage_;
        context_.scoring.cancel();  // The evaluation is due again when the run is resumed.
        return Stage::deciding;
      case Stage::saving:
        return save();
      case Stage::waiting:
        return wait_for_segment();
      case Stage::calling:
      case Stage::admitting:
      case Stage::done:
        break;
    }
    return stage_;
  }

  Stage begin_leasing(int64_t position) {
    state_text_ = state_to_text(state_);
    boundary_ = rules_.next_boundary(state_.version);
    context_.worker_pool.set_segment(segments_.message_for(segments_.current_index()));
    scheduler_->open(position, rules_.schedule());
    return Stage::leasing;
  }

  Stage keep_leasing() {
    watch_loss();
    watch_memory();
    const int64_t position = context_.shards.position();
    const int64_t leased_end = std::max(scheduler_->leased_end(), leased_earlier_);
    const bool checkpoint_due = checkpointer_.due() && leased_end > state_.version;
    if (stopping_ || checkpoint_due) boundary_ = std::min(boundary_, leased_end);
    if (position >= boundary_) {
      reach_boundary();
      return Stage::deciding;
    }
    if (!context_.reports.has_arrived(leasing_report_)) return Stage::leasing;
    if (!context_.worker_pool.active_workers().empty())
      throughput_.start_clock(context_.outbox.now);
    // `assign_work` returns the position at which to lease more, and `advance` is called when the
    // shards reach it.
    context_.shards.wake_at(scheduler_->assign_work(
        {.position = position, .boundary = boundary_, .lookahead = lookahead()}));
    return Stage::leasing;
  }

  /// How many steps past the position may be leased.
  [[nodiscard]] int64_t lookahead() const {
    const double checkpoint_interval =
        plan_.job.checkpoint.every_seconds.value_or(2 * lease_horizon.count());
    const double seconds = std::min(lease_horizon.count(), checkpoint_interval / 2);
    return static_cast<int64_t>(std::clamp(throughput_.steps_per_second() * seconds, 2.0, 1e9));
  }

  void log_progress() {
    ProgressEvent measured = progress_meter_.measure(context_.shards, throughput_);
    measured.epoch = epoch_at(measured.version);
    measured.records_trained =
        state_.records_trained + context_.shards.slowest().totals().records() - counted_.records();
    measured.learning_rate = plan_.optimization.dense.learning_rate(
        std::max<int64_t>(0, measured.version - 1), rules_.schedule().last_version());
    measured.workers = std::ssize(context_.worker_pool.active_workers());
    context_.event_log.progress(measured);
  }

  void watch_loss() const {
    for (const wire::ShardStatus& shard : context_.shards.statuses()) {
      const DivergenceDetector detector = detector_of(shard);
      if (detector.has_diverged()) fail_diverged(plan_, detector, shard.version());
    }
  }

  void watch_memory() {
    for (const wire::ShardStatus& shard : context_.shards.statuses()) {
      const auto limit = static_cast<double>(shard.memory_limit());
      if (memory_failure_ || limit == 0) return;
      if (static_cast<double>(shard.bytes()) <= usable_memory_share * limit) continue;
      stopping_ = true;
      memory_failure_ = {
          .code = "server_memory",
          .message = fmt::format("a server holds {}, which is too near its memory limit of {}; "
                                 "training stopped with a checkpoint",
                                 byte_size(shard.bytes()), byte_size(shard.memory_limit())),
          .hint =
              "raise `cluster.server_memory_mb` or add servers, and go on with --resume; or "
              "bound the tables with `hash_buckets` or `expire_after_steps`"};
    }
  }

  void reach_boundary() {
    context_.worker_pool.assign_nothing_to_all();
    const wire::Totals& totals = context_.shards.slowest().totals();
    for (const wire::ShardStatus& shard : context_.shards.statuses()) {
      if (shard.version() != boundary_ || shard.totals().records() != totals.records()) {
        throw IoError(fmt::format("the servers disagree on what led to version {}", boundary_));
      }
    }
    if (boundary_ == state_.version) return;

    state_.version = boundary_;
    state_.records_trained += totals.records() - counted_.records();
    state_.epoch_records += totals.records() - counted_.records();
    state_.epoch_weight += totals.weight() - counted_.weight();
    state_.epoch_loss_sum += totals.loss_sum() - counted_.loss_sum();
    counted_ = totals;
    unsaved_ = true;
    const DivergenceDetector detector = detector_of(context_.shards.slowest());
    state_.least_relative_loss = detector.least_relative_loss;
    state_.high_loss_steps = detector.high_loss_steps;
    // Routine checkpoints pause while the loss is high, so the newest one predates a divergence.
    wants_save_ = detector.high_loss_steps == 0 &&
                  (checkpointer_.due() || rules_.wants_checkpoint(state_.version));
    const bool ends_epoch = rules_.ends_epoch(state_.version);
    const bool epoch_lacks_progress_event = ends_epoch && progress_meter_.version() <= epoch_began_;
    if ((is_ending() || epoch_lacks_progress_event) && state_.version > progress_meter_.version())
      log_progress();
    if (ends_epoch) end_epoch();
  }

  void end_epoch() {
    context_.event_log.epoch(epoch_at(state_.version), state_);
    std::optional<double> loss;
    if (state_.epoch_weight > 0) loss = state_.epoch_loss_sum / state_.epoch_weight;
    add_moment(TrainingMoment::Kind::epoch, {{"loss", loss}});
    epoch_began_ = state_.version;
    state_.epoch_records = 0;
    state_.epoch_weight = state_.epoch_loss_sum = 0;
  }

  void add_moment(TrainingMoment::Kind kind, MetricValues metrics) {
    if (plan_.definition.hooks().callbacks.empty()) return;
    moments_.push_back({.kind = kind,
                        .epoch = epoch_at(state_.version),
                        .version = state_.version,
                        .metrics = std::move(metrics),
                        .run_folder = plan_.run_folder});
  }

  Stage decide() {
    if (!stopping_ && rules_.wants_evaluation(state_)) {
      throughput_.pause();
      context_.worker_pool.set_segment(std::nullopt);
      context_.scoring.begin(state_.version, *plan_.scoring_data,
                             make_evaluation_collector(context_.runtime),
                             [this](const ScoringResult& result) { after_evaluation(result); });
      return Stage::evaluating;
    }
    if (!moments_.empty()) {
      run_callbacks();
      return Stage::calling;
    }
    if (is_ending()) throughput_.pause();
    return Stage::saving;
  }

  void after_evaluation(const ScoringResult& result) {
    const bool had_stopped_early = state_.stopped_early;
    records_scored_ = result.records;
    wants_save_ |= rules_.record_evaluation(result.metrics, state_);
    state_.baseline = result.baseline;
    unsaved_ = true;
    context_.event_log.evaluation(epoch_at(state_.version), state_.version, result);
    if (state_.stopped_early && !had_stopped_early) context_.event_log.early_stop(state_);
    add_moment(TrainingMoment::Kind::evaluation, result.metrics);
    go_on_deciding();
  }

  void run_callbacks() {
    auto go_on = std::make_shared<bool>(true);
    context_.outbox.run(
        LongWork::Lane::foreground,
        [this, go_on, moments = moments_] {
          for (const TrainingMoment& moment : moments) {
            for (const auto& callback : plan_.definition.hooks().callbacks) {
              *go_on &= callback(moment);
            }
          }
        },
        [this, go_on] {
          moments_.clear();
          if (!*go_on && !rules_.is_over(state_)) {
            state_.stopped_early = true;
            context_.event_log.early_stop(state_);
          }
          go_on_deciding();
        });
  }

  void go_on_deciding() {
    stage_ = Stage::deciding;
    advance();
    context_.report_now();
  }

  [[nodiscard]] bool is_ending() const { return stopping_ || rules_.is_over(state_); }

  Stage save() {
    if (unsaved_ && rules_.is_over(state_)) {
      const DivergenceDetector detector = detector_of(context_.shards.slowest());
      // Fails if the last steps' loss was high or, without a warm start, the loss was always huge.
      if (detector.ends_badly(plan_, state_.version))
        fail_diverged(plan_, detector, state_.version);
    }
    if (unsaved_ && (wants_save_ || is_ending())) {
      if (!checkpointer_.can_begin()) return Stage::saving;
      TrainingState saved = state_;
      saved.segments = segments_.recorded_at(state_.version);
      checkpointer_.begin(saved);
      unsaved_ = wants_save_ = false;
    }
    if (checkpointer_.awaits_snapshots()) return Stage::saving;
    if (is_ending()) return checkpointer_.idle() ? finish() : Stage::saving;

    if (rules_.ends_segment(state_)) return Stage::waiting;

    leasing_report_ = context_.reports.request();
    return begin_leasing(state_.version);
  }

  Stage wait_for_segment() {
    if (stopping_) return Stage::deciding;
    throughput_.pause();
    if (const Segment* next = segments_.next()) return score_segment(*next);
    // The feed is what watches for new data files, and imports them as segments.
    segments_.ask_for_next();
    const bool has_time_to_save =
        segments_.feed_is_empty() || (checkpointer_.due() && state_.high_loss_steps == 0);
    wants_save_ = unsaved_ && has_time_to_save && checkpointer_.can_begin();
    return wants_save_ ? Stage::saving : Stage::waiting;
  }

  Stage score_segment(const Segment& segment) {
    // A segment that starts at the version that the run was restored to was already evaluated. That
    // result is still in the event log, where restoring cancels only the events of later versions.
    const bool is_scored =
        segment.first_version == context_.launch.version() && segment.first_version > 0;
    if (!plan_.job.data.follow || is_scored) return admit_segment();
    context_.worker_pool.set_segment(segments_.message_for(segments_.current_index() + 1));
    context_.scoring.begin(state_.version, {.records = segment.records},
                           make_evaluation_collector(context_.runtime),
                           [this](const ScoringResult& result) { after_segment_score(result); });
    return Stage::evaluating;
  }

  void after_segment_score(const ScoringResult& result) {
    const std::string name = segments_.next()->files.at(0).name;
    if (const std::optional<double> loss = ruinous_loss(result)) {
      context_.event_log.warn(fmt::format(
          "passing over {}: the model's loss on it is {:.3g}, so training on it would diverge; "
          "look for huge numbers in it",
          backticked(name), *loss));
      segments_.drop_next();
      go_on_deciding();
      return;
    }
    context_.event_log.segment_evaluation(segments_.current_index() + 1, name, state_.version,
                                          result);
    stage_ = admit_segment();
    context_.report_now();
  }

  Stage admit_segment() {
    segments_.begin_next(state_.version, epoch_at(state_.version));
    rules_.set_segment(segments_.current(), segments_.next() != nullptr);
    state_.epoch_records = 0;
    state_.epoch_weight = state_.epoch_loss_sum = 0;
    if (!plan_.job.data.follow) {
      // Early stopping starts afresh, because the run's best model must be one that has been
      // trained on the files that were added to `data.train`.
      state_.stopped_early = false;
      state_.evaluations_since_best = 0;
      state_.best_score.reset();
      state_.best_version.reset();
    }
    return log_segment();
  }

  Stage log_segment() {
    segments_.log_current([this] { go_on_deciding(); });
    return Stage::admitting;
  }

  void after_saving() {
    unsaved_ |= !checkpointer_.succeeded();
    if (checkpointer_.succeeded()) segments_.note_checkpoint(checkpointer_.saved_version());
    advance();
    context_.report_now();
  }

  Stage finish() {
    stage_ = Stage::done;
    wire::Report report;
    fill_in(report);
    context_.event_log.finish(report);
    context_.report_now();
    return stage_;
  }

  [[nodiscard]] wire::Report::Phase phase() const {
    if (stage_ == Stage::starting) return wire::Report::STARTING;
    if (stage_ == Stage::evaluating) return wire::Report::EVALUATING;
    if (stage_ == Stage::saving && is_ending()) return wire::Report::SAVING;
    // A user who sees WAITING may delete the data files trained on so far, so it is reported only
    // when there is no new file and a finished checkpoint covers all the training.
    if (stage_ == Stage::waiting && segments_.feed_is_empty() && !unsaved_ &&
        checkpointer_.idle()) {
      return wire::Report::WAITING;
    }
    if (stage_ != Stage::done) return wire::Report::TRAINING;
    const bool complete = rules_.is_over(state_) && !rules_.wants_evaluation(state_);
    return complete ? wire::Report::FINISHED : wire::Report::STOPPED;
  }

  [[nodiscard]] int64_t epoch_at(int64_t version) const {
    return rules_.schedule().epoch_at(version);
  }

  CoordinatorContext context_;
  const Plan& plan_;
  BoundaryRules rules_;
  std::unique_ptr<Scheduler> scheduler_;
  Checkpointer checkpointer_;
  SegmentQueue segments_;
  ThroughputMeter throughput_;
  ProgressMeter progress_meter_;
  int64_t epoch_began_ = context_.launch.version();  // The version at which this epoch began.

  Stage stage_ = Stage::starting;
  TrainingState state_;         // At the last boundary.
  std::string state_text_;      // `state_` as text, cached for the reports sent while leasing.
  wire::Totals counted_;        // The shards' record and loss totals already added to `state_`.
  int64_t boundary_ = 0;        // The next boundary, while leasing.
  bool unsaved_ = true;         // No checkpoint, finished or under way, holds `state_`.
  int64_t leased_earlier_ = 0;  // One past the last step that shards took under earlier masters.
  /// The sequence number of the report that gives the supervisor the state at the last boundary.
  /// Nothing is leased until the supervisor has it, since a replacement master needs it.
  uint64_t leasing_report_ = 0;
  bool wants_save_ = false;
  bool stopping_ = false;
  std::vector<TrainingMoment> moments_;  // Epoch ends and evaluations that await the callbacks.
  std::optional<Diagnostic> memory_failure_;

  int64_t records_scored_ = 0;
};

}  // namespace

std::unique_ptr<Coordinator> make_training_coordinator(const CoordinatorContext& context) {
  return std::make_unique<TrainingCoordinator>(context);
}

}  // namespace edl
