// `edl train`. A run is one training of a job, with a folder for its checkpoints and logs. A mirror
// is a copy of the run's checkpoints, in another folder or in S3. A segment is a group of files
// that are trained on together; under `data.follow`, files that appear later make new segments.
#include <algorithm>
#include <map>
#include <optional>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/terminal/formatting.h"
#include "cli/terminal/outcome_report.h"
#include "cli/terminal/profile_report.h"
#include "cli/terminal/progress_display.h"
#include "cli/workspace/followed_plan.h"
#include "cli/workspace/job_file.h"
#include "cli/workspace/metrics_endpoint.h"
#include "cli/workspace/mirror_uploads.h"
#include "cli/workspace/run_folder.h"
#include "cli/workspace/run_mirror.h"
#include "cli/workspace/run_origin.h"
#include "cli/workspace/staged_output.h"
#include "cli/workspace/training_plan.h"
#include "core/base/text.h"
#include "core/dataset/segment_data.h"
#include "core/dataset/synthetic.h"
#include "core/job/added_files.h"
#include "core/job/imported_weights.h"
#include "core/job/schedule.h"
#include "core/job/segment_log.h"
#include "core/mirror/checkpoint_files.h"
#include "core/supervisor/starting_point.h"
#include "transport/launch/cluster.h"
#include "transport/launch/control.h"

namespace edl {
namespace {

/// `result` is the run's newest checkpoint, or its best with early stopping. Its metrics are empty
/// if the model was not evaluated at the checkpoint's version (its number of training steps).
MetricValues metrics_of_result(const std::optional<Manifest>& result) {
  const bool evaluated = result && result->state.evaluated_version == result->state.version;
  return evaluated ? result->state.metrics : MetricValues{};
}

MetricValues baseline_of_result(const std::optional<Manifest>& result) {
  return metrics_of_result(result).empty() ? MetricValues{} : result->state.baseline;
}

std::optional<double> loss_among(const MetricValues& metrics) {
  const auto loss = std::ranges::find(metrics, "loss", &MetricValues::value_type::first);
  return loss == metrics.end() ? std::nullopt : loss->second;
}

/// Says why a finished run may not be what the user hoped for.
void remark_on_result(const Job& job, const Outcome& outcome, const std::optional<Manifest>& result,
                      Console& console) {
  if (outcome.stopped_early && outcome.model_version == outcome.start_version) {
    console.say(job.evaluation.patience
                    ? "note: nothing was trained, since the run stopped early; to go on, raise "
                      "`evaluation.patience`"
                    : "note: nothing was trained, since a callback stopped the run");
  }
  if (!outcome.best_version && !metrics_of_result(result).empty()) {
    console.warn(Diagnostic{
        .code = "suspect_data",
        .message = fmt::format("{} was undefined in every evaluation, so no checkpoint is the best",
                               backticked(job.evaluation.monitor)),
        .hint = "validate on other records, or name another metric in `evaluation.monitor`"});
  }
  // A trial of a few steps, or on made-up records, is not meant to learn.
  const bool is_cut_short = job.train.max_steps == outcome.model_version && !outcome.stopped_early;
  if (is_cut_short || synthetic_record_count(job.data.train, "data.train")) return;
  const MetricValues baseline = baseline_of_result(result);
  // A loss above this share of the baseline predictor's loss gets a warning. A retrieval loss is a
  // softmax over all items, so even a model that ranks far better lowers it only a little.
  const double useless_loss_share = is_of_retrieval(baseline) ? 0.998 : 0.98;
  const std::optional<double> loss = loss_among(metrics_of_result(result));
  const double baseline_loss = loss_among(baseline).value_or(0);
  if (!loss || baseline_loss <= 0 || *loss < useless_loss_share * baseline_loss) return;
  console.warn(Diagnostic{
      .code = "suspect_data",
      .message = fmt::format("the model is little or no better than {0}: its validation "
                             "loss is {1:.4g}, and {0}'s is {2:.4g}",
                             baseline_name(baseline), *loss, baseline_loss),
      .hint = is_of_retrieval(baseline)
                  ? "where most queries are new, add columns to `query` that tell of them, such as "
                    "the time"
                  : "check that the features can tell the label and that none is wrongly ignored, "
                    "or train for longer"});
}

Json training_json(const Outcome& outcome, const std::optional<Manifest>& result,
                   const std::string& run) {
  const Restarts& restarts = outcome.restarts;
  return {{"run_dir", run},
          {"model_version", outcome.model_version},
          {"records_trained", outcome.records_trained},
          {"records_per_second", outcome.records_per_second},
          {"train_seconds", outcome.train_seconds},
          {"result_version", result ? Json(result->state.version) : Json()},
          {"metrics", metrics_json(metrics_of_result(result))},
          {"baseline", metrics_json(baseline_of_result(result))},
          {"best_version", or_null(outcome.best_version)},
          {"stopped_early", outcome.stopped_early},
          {"weights_digest", result ? Json(result->weights_digest) : Json()},
          {"start_version", outcome.start_version},
          {"restarts",
           {{"worker", restarts.worker}, {"server", restarts.server}, {"master", restarts.master}}},
          {"steps_replayed", outcome.steps_replayed}};
}

std::string training_text(const Outcome& outcome, const std::optional<Manifest>& result,
                          const std::string& run) {
  std::vector<std::vector<std::string>> rows = {
      {"run", printable(short_path(run))}, {"model version", with_commas(outcome.model_version)}};
  const int64_t version = result ? result->state.version : outcome.model_version;
  if (version != outcome.model_version) {
    const bool is_best = outcome.best_version == version;
    rows.push_back(
        {"result version",
         with_commas(version) + (is_best ? ", the best (`--last` takes the newest)" : "")});
  }
  add_metric_rows(metrics_of_result(result), baseline_of_result(result), rows);
  if (outcome.best_version && outcome.best_version != version) {
    rows.push_back({"best version", with_commas(*outcome.best_version) + " (`--best` takes it)"});
  }
  if (outcome.model_version > outcome.start_version) {
    rows.push_back(
        {"training", fmt::format("{}, {} records/s", duration_text(outcome.train_seconds),
                                 rate_text(outcome.records_per_second))});
  }
  if (result) rows.push_back({"weights digest", result->weights_digest});
  return aligned(rows);
}

[[noreturn]] void refuse_damaged_run(const std::string& run, const std::string& first_fault) {
  const std::string folder = printable(shell_word(short_path(run)));
  throw UserError(
      {.code = "invalid_checkpoint",
       .message = fmt::format("{} has no whole checkpoint to resume from: {}",
                              backticked(short_path(run)), first_fault),
       .hint = fmt::format("restore the files that `edl checkpoint verify {}` lists, or train a "
                           "new run without `--resume`; `--init-from` takes a "
                           "`model.safetensors` that is intact",
                           folder)});
}

/// The text of the run's job.toml and run.json, by path.
std::map<std::string, std::string> read_job_and_outcome(FileSystem& files, const std::string& run) {
  std::map<std::string, std::string> texts;
  for (const std::string& path : {run + "/job.toml", run + "/run.json"}) {
    if (files.exists(path)) texts[path] = files.read_text(path);
  }
  return texts;
}

class TrainCommand final : public Command {
 public:
  std::vector<Argument> arguments() override {
    std::vector<Argument> arguments = job_arguments_.job_or_data_arguments();
    arguments.insert(
        arguments.end(),
        {{"--run-dir RUN", &run_dir_, "The run's folder, instead of runs/NAME/NUMBER."},
         {"--resume", &resume_, "Continue the run, or start it if there is nothing yet."},
         {"--init-from PATH", &init_from_, "Start from a run, checkpoint or .safetensors file."},
         {"--replay RUN", &replay_, "Train on the files that a run followed, in the same order."},
         {"--profile", &profile_, "Say where a step's time goes."},
         {"--trace FILE", &trace_, "Also write the first steps as a trace that Perfetto opens."}});
    metrics_endpoint_.add_to(arguments);
    return arguments;
  }

  int run(Console& console) override {
    metrics_endpoint_.open(console);
    Plan plan = prepare(console);
    Cluster cluster(plan, [&console](const Diagnostic& warning) { console.warn(warning); });
    const RunFolder& run = claim_folders(plan);
    const LaunchOptions launch = launch_options(run.path(), console);
    files_->make_folders(launch.logs_folder);
    const std::map<std::string, std::string> earlier_files =
        read_job_and_outcome(*files_, run.path());
    files_->remove(run.path() + "/run.json");
    files_->replace_text(run.path() + "/job.toml", config::to_toml(to_node(plan.job)));
    if (plan.job.data.follow) write_segment_log(*files_, run.path(), plan.segments);
    // The run keeps a copy of an ONNX model's initial weights, since other hosts may not see the
    // model's file. The path is empty for any other model.
    const std::string onnx_weights = start_weights_path(plan);
    if (!onnx_weights.empty() && !resumed_version_) write_start_weights(*files_, plan);

    console.say(plan_summary(plan));
    print_notes(plan, console);
    console.say(resumed_version_
                    ? fmt::format("resuming {} at version {}", printable(short_path(run.path())),
                                  with_commas(*resumed_version_))
                    : "training in " + printable(short_path(run.path())));
    const Outcome outcome = train(plan, cluster, launch, console);
    // Damage to a checkpoint's embedding table shows only once the servers load it.
    if (outcome.error && outcome.error->code == no_whole_checkpoint_code) {
      for (const auto& [path, text] : earlier_files) files_->replace_text(path, text);
      refuse_damaged_run(run.path(), outcome.error->message);
    }
    if (!onnx_weights.empty() && outcome.status == Outcome::Status::finished)
      files_->remove(onnx_weights);
    const int status = conclude(plan.job, outcome, run.path(), console);
    // Releases the run's lock now, since `edl stop` waits for it and need not also wait while the
    // cluster deletes its Kubernetes pods.
    preparing_.reset();
    folder_.reset();
    return status;
  }

 private:
  /// Runs every check on the job, and leaves nothing on disk but what it restores from a mirror. A
  /// run that is resumed is locked first.
  Plan prepare(Console& console) {
    config::Node table = job_arguments_.load();
    if (!init_from_.empty()) {
      section_of(table, "model").set("init_from", path_value(init_from_, "--init-from"));
    }
    // A "followed" run is one under `data.follow`. It starts with the segments of `--replay` or of
    // an earlier attempt, or else with the files in the data's folder, waiting for one if need be.
    FollowedStart start{.may_wait = true};
    if (!replay_.empty()) start.replayed = segments_to_replay(replay_, table, *files_, console);
    Problems reported_later;
    const Job stated = read_job(table, reported_later);  // Has nothing from a checkpoint yet.

    if (resume_) {
      const std::optional<std::string> path =
          run_dir_.empty() ? latest_run_of_job(job_arguments_.location(), stated) : run_dir_;
      if (path) folder_ = RunFolder::reopen(*path);
      if (folder_) preparing_.emplace(folder_->path());
    } else if (!run_dir_.empty()) {
      expect_unused(run_dir_);
    }
    check_outputs(stated);

    std::vector<std::string> damage_warnings;  // Not printed: the cluster gives these warnings.
    // A mirror may have an intact copy to restore, so with one the embedding tables are verified
    // now too.
    const VerifyDepth depth = stated.checkpoint.mirror.empty() ? VerifyDepth::dense_checksums
                                                               : VerifyDepth::all_checksums;
    std::optional<Checkpoint> checkpoint =
        folder_ ? newest_intact_checkpoint(*files_, folder_->path() + "/checkpoints",
                                           damage_warnings, depth)
                : std::nullopt;
    open_mirror(table, stated, checkpoint);
    if (std::optional<Plan> plan = restore_from_mirror(table, checkpoint, console)) return *plan;
    if (!checkpoint && !damage_warnings.empty())
      refuse_damaged_run(folder_->path(), damage_warnings[0]);
    if (!checkpoint && stated.data.follow) {
      start.logged = logged_segments();
      return plan_followed_run(table, start, *files_, console);
    }
    if (!checkpoint) return plan_new_run(check_training_job(table, console), *files_, console);
    return plan_resumed(table, *checkpoint, console);
  }

  /// The segments that earlier attempts at this run have recorded in its folder.
  std::vector<Segment> logged_segments() {
    return folder_ ? read_segment_log(*files_, folder_->path()) : std::vector<Segment>();
  }

  Plan plan_resumed(const config::Node& table, const Checkpoint& checkpoint, Console& console) {
    resumed_version_ = checkpoint.manifest.state.version;
    Plan plan = plan_resumed_run(table, checkpoint, logged_segments(), console);
    guard_.protect_job(plan.job);  // The checkpoint may name inputs that the job file does not.
    if (!trace_.empty()) expect_writable(trace_, guard_);
    return plan;
  }

  /// If a resumed job states no mirror, it keeps the mirror that its `newest` checkpoint records.
  void open_mirror(const config::Node& table, const Job& stated,
                   const std::optional<Checkpoint>& newest) {
    std::string path = stated.checkpoint.mirror;
    if (newest && config::find_dotted(table, "checkpoint.mirror") == nullptr) {
      path = job_from_toml(newest->manifest.provenance.job, newest->folder).checkpoint.mirror;
    }
    if (path.empty()) return;
    guard_.check_mirror(path);
    LocalRun local{.resumes = resume_, .folder = folder_ ? folder_->path() : ""};
    if (newest) local.version = newest->manifest.state.version;
    mirror_.emplace(path, stated.name, local);
  }

  /// If the mirror has a newer checkpoint than the run, downloads it and replaces `newest`. To
  /// check the job before anything is written, a plan is first made from the mirror's newest
  /// manifest. That plan is returned if `newest` then has the plan's version.
  std::optional<Plan> restore_from_mirror(const config::Node& table,
                                          std::optional<Checkpoint>& newest, Console& console) {
    const std::optional<Checkpoint> ahead = mirror_ ? mirror_->newer_manifest() : std::nullopt;
    if (!ahead) return std::nullopt;
    console.say("going on from the mirror's " + printable(short_path(ahead->folder)));
    guard_ = OutputGuard();  // Forgets the paths that `check_outputs` protected.
    Plan plan = plan_resumed(table, *ahead, console);
    claim_folders(plan);
    if (std::optional<Checkpoint> restored = mirror_->restore(console))
      newest = std::move(restored);
    if (newest->manifest.state.version != resumed_version_) return std::nullopt;
    return plan;
  }

  void check_outputs(const Job& job) {
    if (!job_arguments_.path_is_data()) guard_.protect_file(job_arguments_.path, "the job file");
    guard_.protect_job(job);
    if (folder_) {
      guard_.protect_run(folder_->path());
    } else if (run_dir_.empty()) {
      guard_.check_new_run(folder_of_job(job.name) + "/001");
    } else {
      guard_.check_new_run(run_dir_);
      guard_.protect_run(run_dir_);
    }
    if (!trace_.empty()) expect_writable(trace_, guard_);
  }

  LaunchOptions launch_options(const std::string& run, const Console& console) {
    LaunchOptions launch{
        .logs_folder = run + "/logs", .verbose = console.verbose(), .trace = !trace_.empty()};
    profile_ |= launch.trace;
    if (profile_) launch.on_profile = [this](const wire::Profile& part) { profiles_.take(part); };
    // Adds a callback to `launch` that keeps the Prometheus metrics up to date.
    metrics_endpoint_.follow(run, launch);
    return launch;
  }

  /// Takes the run's folder and the mirror for this command. Idempotent.
  const RunFolder& claim_folders(Plan& plan) {
    if (mirror_) mirror_->claim();
    const RunFolder& run = claim_run(plan.job.name);
    plan.run_folder = run.path();
    keep_as_private_as_data(plan);
    if (mirror_) mirror_->set_run_folder(run.path());
    return run;
  }

  const RunFolder& claim_run(const std::string& job_name) {
    if (folder_) return *folder_;
    const std::string origin = job_arguments_.location();
    return folder_.emplace(run_dir_.empty()
                               ? RunFolder::create_numbered(folder_of_job(job_name), origin)
                               : RunFolder::create(run_dir_, origin));
  }

  /// Lets only those who may read the job's data and initial weights read the run and its mirror.
  void keep_as_private_as_data(const Plan& plan) {
    const Job& job = plan.job;
    guard_.protect_source_data(job.data.train, job.data);
    if (job.data.follow) {  // The first files may have appeared after `guard_` listed the folder.
      guard_.protect_source_data(SegmentNames(job.data).paths_of(plan.segments[0]), job.data);
    }
    guard_.protect_source_data(job.data.validation, job.data);
    guard_.protect_source_weights(job.model.init_from);
    if (plan.definition.onnx_model() != nullptr) guard_.protect_source_weights(job.model.def);
    guard_.readers().confine(plan.run_folder);
    if (mirror_) guard_.readers().confine(mirror_->path());
  }

  Outcome train(const Plan& plan, Cluster& cluster, const LaunchOptions& launch, Console& console) {
    const Schedule schedule(plan.job.train, last_segment_of(plan));
    ProgressDisplay display(console, plan.job.data.follow
                                         ? ProgressDisplay::endless
                                         : schedule.epoch_at(schedule.last_version()));
    if (!mirror_) return run_cluster(cluster, launch, display);
    MirrorUploads uploads(mirror_->uploader(plan.job.checkpoint.keep), mirror_->path(), display);
    Outcome outcome = run_cluster(cluster, launch, uploads);
    mirror_error_ = uploads.finish(/*newest_only=*/outcome.signal != 0);
    mirror_json_ = uploads.json();
    return outcome;
  }

  static Outcome run_cluster(Cluster& cluster, const LaunchOptions& launch, Observer& observer) {
    try {
      return cluster.run(launch, observer);
    } catch (const UserError& error) {
      return {.error = error.diagnostics().front(), .users_mistake = true};
    } catch (const IoError& error) {
      return {.error = Diagnostic{.code = "io_error", .message = error.what()}};
    }
  }

  int conclude(const Job& job, const Outcome& outcome, const std::string& run, Console& console) {
    const std::optional<Manifest> manifest = result_manifest(*files_, run + "/checkpoints");
    Json result = report_outcome(outcome, console);
    result.update(training_json(outcome, manifest, run));
    if (mirror_) result["mirror"] = mirror_json_;
    if (profile_) result["profile"] = profiles_.per_step(outcome).json();
    try {
      files_->replace_text(run + "/run.json", json_text(result));
    } catch (const IoError& error) {
      // The disk may be what failed the job, and that first error is the one to report.
      if (outcome.status != Outcome::Status::failed) throw;
      console.warn(Diagnostic{.message = error.what()});
    }

    if (!trace_.empty()) write_trace(run, console);

    if (outcome.status == Outcome::Status::finished) {
      remark_on_result(job, outcome, manifest, console);
    } else if (outcome.status == Outcome::Status::stopped) {
      console.say_always(fmt::format("stopped; to go on:\n  {}", resume_command(run)));
    } else if (outcome.status == Outcome::Status::failed) {
      console.say_always("the logs are in " + printable(short_path(run + "/logs")));
    }
    const int status = report_mirror_error(outcome, result, console);
    if (console.json()) {
      console.print_json(result);
    } else if (outcome.status != Outcome::Status::failed) {
      console.print(training_text(outcome, manifest, run));
      if (profile_) console.print("\n" + profiles_.per_step(outcome).text());
    }
    if (job_arguments_.path_is_data() && outcome.status == Outcome::Status::finished) {
      console.say(fmt::format(
          "to predict:\n  edl predict --checkpoint {} --data FILE --output predictions.csv",
          printable(shell_word(short_path(run)))));
    }
    return status;
  }

  /// Returns the exit status. If the last checkpoint did not reach the mirror, the command fails,
  /// but the run's run.json does not say so. The mirror's error never hides an earlier error, or
  /// the exit status that tells a scheduler to requeue the job.
  int report_mirror_error(const Outcome& outcome, Json& result, Console& console) const {
    const int status = exit_status_of(outcome);
    if (!mirror_error_) return status;
    const Json error = console.report({*mirror_error_});
    if (status != exit_done) return status;
    result.update({{"status", "failed"}, {"error", error}});
    return exit_failed;
  }

  void write_trace(const std::string& run, Console& console) const {
    const StagedOutput output(trace_, guard_, run);
    profiles_.write_trace(*files_->create(output.path()));
    output.deliver(console);
  }

  JobArguments job_arguments_;
  std::string run_dir_;
  std::string init_from_;
  std::string replay_;
  bool resume_ = false;
  bool profile_ = false;
  std::string trace_;
  MetricsEndpoint metrics_endpoint_;

  /// While it lives, this file system holds a lock that keeps the checkpoint of `model.init_from`
  /// from being removed. A failure before the first save makes the cluster load it again.
  std::unique_ptr<FileSystem> files_ = make_checkpoint_file_system();
  OutputGuard guard_;  // Refuses outputs that would overwrite an input or a run's files.
  std::optional<RunFolder> folder_;
  /// Tells `edl status` that the run is starting. Destroy it before `folder_` unlocks the run.
  std::optional<ControlFile> preparing_;
  std::optional<int64_t> resumed_version_;
  std::optional<RunMirror> mirror_;
  std::optional<Diagnostic> mirror_error_;
  Json mirror_json_;
  ProfileCollector profiles_;
};

}  // namespace

std::unique_ptr<Command> make_train_command() { return std::make_unique<TrainCommand>(); }

}  // namespace edl
