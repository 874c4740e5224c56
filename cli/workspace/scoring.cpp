// Scoring runs a checkpoint's model over data, for `edl evaluate` and `edl predict`. `job_` is the
// job file and `--set` arguments of the command line, `checkpoint_` is `--checkpoint`, and `data_`
// is `--data`. The "given" job is the one that the user gives now, and the "recorded" job is the
// one that training saved in the checkpoint. Scoring uses a merge of the two.
#include "cli/workspace/scoring.h"

#include <algorithm>

#include <fmt/core.h>

#include "cli/terminal/drift_report.h"
#include "cli/terminal/formatting.h"
#include "cli/terminal/progress_display.h"
#include "cli/workspace/data_context.h"
#include "cli/workspace/in_process_scoring.h"
#include "cli/workspace/run_folder.h"
#include "cli/workspace/run_origin.h"
#include "cli/workspace/scoring_job.h"
#include "core/base/shape.h"
#include "core/base/text.h"
#include "core/dataset/extra_passes.h"
#include "core/features/named_inputs.h"
#include "core/job/added_files.h"
#include "core/job/fitted_keys.h"
#include "core/job/layer_output.h"
#include "core/job/memory_need.h"
#include "core/job/resume.h"
#include "core/job/retrieval.h"
#include "transport/launch/cluster.h"
#include "transport/machine.h"

namespace edl {
namespace {

/// Checks the job's keys but not its model, as the checkpoint may have another model.
Job read_given_job(const config::Node& table, Console& console) {
  console.set_job(table);  // Lets diagnostics point to the job's lines.
  Problems problems;
  Job job = read_job(table, problems);
  problems.throw_if_errors();
  return job;
}

/// Fills this host's cores with workers, as far as there are minibatches and memory for them.
void choose_scoring_workers(Plan& plan) {
  // Each worker costs start-up time and memory. So with `cluster.threads` unset, at most this many
  // start, and they use any further cores as threads.
  constexpr int64_t most_default_workers = 8;
  ClusterOptions& cluster = plan.job.cluster;
  if (!cluster.is_local() || !cluster.is_worker_count_automatic) return;
  cluster.workers = cluster.threads > 0 ? std::min(usable_cores() / cluster.threads, max_workers)
                                        : std::min(usable_cores(), most_default_workers);
  const int64_t minibatches = ceil_div(plan.scoring_data->records, plan.job.train.minibatch_size);
  cluster.workers = std::max<int64_t>(1, std::min(cluster.workers, minibatches));
  const double spare_bytes = static_cast<double>(usable_memory_bytes()) / 2;
  while (cluster.workers > 1 && memory_need(plan).total() > spare_bytes) cluster.workers /= 2;
}

/// The records that were held out of the training data. A change to the data or its split is
/// refused, as it would score records that the model was trained on. The split is of the first
/// segment: the files that training began with, before any were added.
PreparedData held_out_data(Plan plan, const Checkpoint& checkpoint, const PrepareContext& context) {
  DataOptions& options = plan.job.data;
  options.train = paths_of_first_segment(options, checkpoint.manifest.state.segments);
  TrainingData data = prepare_training(options, plan.definition.needs(), &plan.features, context);
  EDL_ASSERT(data.validation.has_value());
  plan.train = data.train;
  const Provenance& provenance = checkpoint.manifest.provenance;
  const Job recorded = job_from_toml(provenance.job, checkpoint.folder);
  if (const std::optional<std::string> change = change_of_data(plan, recorded, provenance)) {
    throw UserError({.code = "invalid_data",
                     .message = "cannot tell which records were held out, as the training data or "
                                "its split has changed: " +
                                *change,
                     .hint = "name the records to evaluate on with `--data FILE`",
                     .key = "data.train"});
  }
  return std::move(*data.validation);
}

/// A retrieval model ranks the items of its training data too, which a checkpoint does not hold.
void add_training_items(Plan& plan, const Checkpoint& checkpoint, PrepareContext context) {
  plan.segments = checkpoint.manifest.state.segments;
  plan.cache_folder = context.cache_folder;
  DataOptions options = plan.job.data;
  options.validation.clear();
  context.warn = nullptr;
  try {
    options.train = paths_of_first_segment(options, plan.segments);
    plan.train = prepare_training(options, plan.definition.needs(), &plan.features, context).train;
  } catch (const UserError& error) {
    Diagnostic cause = error.diagnostics().front();
    cause.hint =
        "a retrieval model is evaluated among all items, so set `data.train` to its "
        "training data";
    throw UserError(cause);
  }
}

/// Whether the data to predict on can be read with `data.key`, the columns that identify a record.
/// The parsed data is cached, so a successful trial is not wasted.
bool reads_with_key(const Plan& plan, PrepareContext context) {
  context.warn = nullptr;
  try {
    // The argument `key` is unrelated: it names the job setting to blame in errors.
    prepare_scoring(plan.job.data.predict, /*key=*/"", ReadOptions::Use::predict, plan.job.data,
                    plan.features, context);
    return true;
  } catch (const UserError&) {
    return false;
  }
}

/// How many of the records `max_minibatches` leaves to be scored.
int64_t scored_records(const Plan& plan, int64_t records) {
  const std::optional<int64_t> limit = plan.purpose == Purpose::predict
                                           ? plan.job.predict.max_minibatches
                                           : plan.job.evaluation.max_minibatches;
  if (!limit || *limit >= ceil_div(records, plan.job.train.minibatch_size)) return records;
  return *limit * plan.job.train.minibatch_size;
}

}  // namespace

std::vector<Argument> Scoring::arguments() {
  std::vector<Argument> arguments = job_.arguments(/*job_required=*/false);
  arguments.push_back({"--checkpoint PATH", &checkpoint_,
                       "A checkpoint or a run, instead of the job's latest run."});
  checkpoint_choice_.add_to(arguments);
  arguments.push_back(
      {"--data FILE", &data_,
       fmt::format("A file, folder or glob, instead of data.{}. May be repeated.", data_key())});
  return arguments;
}

// With a `layer`, the plan's model ends at that layer and gives its output.
Plan Scoring::plan(Console& console, const std::string& layer) {
  config::Node given = job_.path.empty() ? config::Node{} : job_.load();
  if (!job_.path.empty()) given_job_ = read_given_job(given, console);
  const std::string path = path_to_search();
  located_checkpoint_ = checkpoint_choice_.locate(*files_, path, console);
  // A run whose training diverged is refused, unless the user chose one of its checkpoints.
  if (!checkpoint_choice_.any_given()) expect_no_divergence(path, located_checkpoint_);
  warn_if_unfinished(path, located_checkpoint_, console);
  const Provenance& provenance = located_checkpoint_.manifest.provenance;
  const config::Node recorded = recorded_job(*files_, path, located_checkpoint_);
  if (job_.path.empty()) {
    given = without_training_keys(recorded);
    job_.apply_settings(given);
    given_job_ = read_given_job(given, console);
  }

  expect_keys_fit_checkpoint(given, located_checkpoint_);
  config::Node table = scoring_job(recorded, given);
  // Warns of the user's values that the merge ignored in favour of the checkpoint's.
  for (const Diagnostic& warning : overruled_keys(given, table, job_.settings)) {
    console.warn(warning);
  }
  use_data_option(table);
  const config::Node* cluster = table.find("cluster");
  has_cluster_options_ = cluster != nullptr && !cluster->children.empty();
  console.set_job(table);
  CheckedJob checked = check_job(table, {.model_source = provenance.model_source});

  // The features are the checkpoint's, but the user may change a list feature's `max_length`.
  Plan plan = make_plan(
      checked, with_max_lengths(Features::from_json(provenance.features), given_job_.data));
  plan.purpose = purpose_;
  plan.checkpoint = located_checkpoint_.folder;
  if (!layer.empty()) cut_plan_after_layer(layer, plan);
  // `choose_record_id_columns` returns true if it fell back on the training data's id column.
  key_is_inferred_ = purpose_ == Purpose::predict && choose_record_id_columns(plan);
  return plan;
}

// Returns the drift: each column's shares of missing and unseen values, here and in training.
std::vector<ColumnDrift> Scoring::read_data(Plan& plan, Console& console) const {
  const DataOptions& data = plan.job.data;
  const bool predicting = purpose_ == Purpose::predict;
  const std::vector<std::string>& paths = predicting ? data.predict : data.validation;
  const std::string paths_key = "data." + data_key();
  if (paths.empty() && (predicting || !data.holds_out() || data.train.empty())) {
    throw UserError(
        {.code = "invalid_job",
         .message = fmt::format("there is no data to {} on", predicting ? "predict" : "evaluate"),
         .hint = fmt::format("give `--data FILE`, or set `{}` in the job", paths_key)});
  }
  const PrepareContext context = data_context(console, plan.job.seed);
  // The model does not read the training data's id column, so new data may lack it.
  if (key_is_inferred_ && !reads_with_key(plan, context)) plan.job.data.key.clear();
  const ReadOptions::Use use = predicting ? ReadOptions::Use::predict : ReadOptions::Use::evaluate;
  const PreparedData prepared =
      paths.empty() ? held_out_data(plan, located_checkpoint_, context)
                    : prepare_scoring(paths, paths_key, use, data, plan.features, context);
  console.say(fmt::format("{} with {}\non {}", predicting ? "predicting" : "evaluating",
                          printable(short_path(plan.checkpoint)), prepared.summary));
  const int64_t records = scored_records(plan, prepared.records);
  if (records < prepared.records) {
    console.say(fmt::format("note: `{}.max_minibatches` keeps only the first {}",
                            predicting ? "predict" : "evaluation", counted(records, "record")));
  }
  plan.scoring_data = prepared;
  if (!predicting && plan.features.schema().is_retrieval()) {
    add_training_items(plan, located_checkpoint_, context);
    // Also says whether each query's training items are excluded from its ranking.
    console.say(fmt::format("among {}, {}", counted(ranked_items(plan).size(), "item"),
                            excluded_items_summary(plan)));
  }
  choose_scoring_workers(plan);
  expect_to_fit_in_memory(plan, usable_memory_bytes());
  std::vector<ColumnDrift> drift =
      measure_drift(plan, records, *files_, located_checkpoint_, context);
  say_drift(drift, console);
  return drift;
}

// The guard keeps the predictions file from overwriting the job, its data or the checkpoint.
OutputGuard Scoring::output_guard(const Plan& plan) const {
  OutputGuard guard;
  guard.protect_file(job_.path, "the job file");
  guard.protect_job(given_job_);
  guard.protect_job(plan.job);
  guard.protect_source_data(plan.job.data.predict, plan.job.data);
  guard.protect_source_checkpoint(located_checkpoint_);
  return guard;
}

Outcome Scoring::run(const Plan& plan, TemporaryFolder& scratch, Console& console) const {
  if (!has_cluster_options_ && suits_one_process(plan))
    return score_in_process(plan, *files_, located_checkpoint_, console);
  ProgressDisplay display(console, /*epochs=*/0);
  Plan cluster_plan = plan;
  Cluster cluster(cluster_plan, [&console](const Diagnostic& warning) { console.warn(warning); });
  Outcome outcome =
      cluster.run({.logs_folder = scratch.path(), .verbose = console.verbose()}, display);
  if (outcome.status == Outcome::Status::failed) {
    scratch.keep();
    console.say_always("the logs are in " + printable(scratch.path()));
  }
  return outcome;
}

std::string Scoring::path_to_search() const {
  if (!checkpoint_.empty()) return checkpoint_;
  if (job_.path.empty()) {
    throw command_error("name a job, or a checkpoint with `--checkpoint PATH`",
                        "a job stands for the result of its latest run");
  }
  if (const auto run = latest_run_of_job(job_.location(), given_job_)) return short_path(*run);

  const std::string runs = folder_of_job(given_job_.name);
  throw UserError(
      {.code = "no_checkpoint",
       .message = fmt::format("the job has no run in {}{}", backticked(short_path(runs)),
                              runs_in(runs).empty() ? "" : ", only jobs in other folders do"),
       .hint = fmt::format("run `edl train {}` first, or name a run with `--checkpoint PATH`",
                           printable(shell_word(job_.path)))});
}

void Scoring::use_data_option(config::Node& job) const {
  if (data_.empty()) return;
  config::Node paths = config::Node::of_array({});
  for (const std::string& path : data_) paths.children.push_back(path_value(path, "--data"));
  paths.place = paths.children.front().place;
  config::Node& data = section_of(job, "data");
  data.set(data_key(), paths);
  if (purpose_ != Purpose::evaluate) return;

  for (const char* key : {"validation_fraction", "validation_time", "validation_group"})
    data.erase(key);
  // The job's `max_minibatches` was meant for its own validation data. A value from `--set`, which
  // is marked `from_command_line`, stays.
  const config::Node* limit = config::find_dotted(job, "evaluation.max_minibatches");
  if (limit != nullptr && !limit->from_command_line)
    section_of(job, "evaluation").erase("max_minibatches");
}

// The key of the job's [data] table that lists the files to score.
std::string Scoring::data_key() const {
  return purpose_ == Purpose::predict ? "predict" : "validation";
}

// Plans the passes over the data for `edl evaluate --by COLUMN` and `--importance`.
void add_extra_passes(const std::string& by, bool importance, Plan& plan, Console& console) {
  const PassRequest request{.by = by,
                            .importance = importance,
                            .records = scored_records(plan, plan.scoring_data->records),
                            .minibatch_size = plan.job.train.minibatch_size};
  plan.scoring_data = with_extra_passes(*plan.scoring_data, request, plan.features, plan.job.data,
                                        data_context(console, plan.job.seed));
}

}  // namespace edl
