// Makes the plan (the resolved job, the fitted features and the imported data) of a new or resumed
// training run, and describes it to the user. Here `table` is the job's parsed TOML, a "key" is a
// job key, and a segment is a group of data files that are imported and trained on together.
// A job with `data.follow` trains on files as they appear. A version is a count of training steps,
// and a checkpoint's provenance is the job, features and model source that it was trained with.
#include "cli/workspace/training_plan.h"

#include <filesystem>
#include <optional>

#include <fmt/format.h>

#include "cli/terminal/drift_report.h"
#include "cli/terminal/formatting.h"
#include "cli/workspace/checkpoint_choice.h"
#include "cli/workspace/data_context.h"
#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/checkpoint/load.h"
#include "core/dataset/inspection.h"
#include "core/dataset/warm_features.h"
#include "core/features/towers.h"
#include "core/formats/pipes.h"
#include "core/job/added_files.h"
#include "core/job/auto_job.h"
#include "core/job/fitted_keys.h"
#include "core/job/following.h"
#include "core/job/imported_weights.h"
#include "core/job/length.h"
#include "core/job/memory_need.h"
#include "core/job/normalization.h"
#include "core/job/resume.h"
#include "core/job/retrieval.h"
#include "core/job/schedule.h"
#include "core/job/warm_start.h"
#include "core/mirror/checkpoint_files.h"
#include "core/model/imported_model.h"
#include "core/s3/s3.h"
#include "transport/machine.h"

namespace edl {
namespace {

/// Runs `action`, and attributes its errors that name no key to `model.init_from`.
template <typename Action>
void blaming_init_from(const Action& action) {
  try {
    action();
  } catch (const UserError& error) {
    std::vector<Diagnostic> diagnostics = error.diagnostics();
    for (Diagnostic& diagnostic : diagnostics) {
      if (diagnostic.key.empty()) diagnostic.key = "model.init_from";
    }
    throw UserError(diagnostics);
  }
}

/// If `path` is a run's folder, replaces it with the run's default checkpoint. Returns the
/// checkpoint, or nothing if `path` is a file of weights.
std::optional<Checkpoint> resolve_init_from(std::string& path, FileSystem& files,
                                            Console& console) {
  if (!files.exists(path)) {
    throw UserError(
        {.code = "invalid_job",
         .message = fmt::format("there is nothing at {} to start from", backticked(path)),
         .hint = "name a run, a checkpoint or a .safetensors file"});
  }
  if (!files.is_folder(path)) {
    console.say("starting from the weights in " + printable(short_path(path)));
    return std::nullopt;
  }
  Checkpoint checkpoint = CheckpointArguments().locate(files, path, console);
  expect_no_divergence(path, checkpoint);  // Refuses a run whose training diverged.
  path = checkpoint.folder;
  console.say("starting from the weights, classes and features of " + printable(short_path(path)));
  return checkpoint;
}

/// Whether two values of `init_from` may name the same weights. The test is lenient: a resumed run
/// no longer needs those weights, and their run may have been removed or trained further.
bool names_same_start(const std::string& given, const std::string& recorded) {
  if (given.empty() || recorded.empty()) return given.empty();
  if (is_s3(given) && is_s3(recorded)) return (recorded + '/').starts_with(normal_url(given) + '/');
  std::error_code gone;
  const std::string given_path = std::filesystem::canonical(given, gone);
  if (gone) return true;
  const std::string recorded_path = std::filesystem::canonical(recorded, gone);
  // A link such as `latest` may lead to another run by now.
  const bool through_link = std::filesystem::path(given).filename() == "latest";
  return gone || through_link || recorded_path == given_path ||
         recorded_path.starts_with(given_path + '/');
}

/// Every process and checkpoint gets the job as TOML, which must be UTF-8 and has a size limit.
void expect_recordable(const Job& job) {
  try {
    config::parse_toml(config::to_toml(to_node(job)), "the resolved job");
  } catch (const UserError& error) {
    Diagnostic cause = error.diagnostics().front();
    cause.hint = "paths and other text in a job must be UTF-8, and its lists of moderate length";
    throw UserError(cause);
  }
}

/// For a warm start: the checkpoint's features, updated to the columns and categories of the job's
/// data. Prints the changes.
Features warm_features(const Features& start, const Checkpoint& checkpoint, CheckedJob& checked,
                       Console& console) {
  DataOptions& options = checked.job.data;
  const PrepareContext context = data_context(console, checked.job.seed);
  if (!options.follow) copy_pipes(options.train, context.cache_folder);
  const ModelNeeds& needs = checked.definition.needs();  // What the model asks of its data.
  Features features = with_new_columns(without_dropped_columns(start, options, needs, context),
                                       options, needs, context);
  expect_keys_fit_checkpoint(checked.table, checkpoint, &features);
  options.image.resize = start.spec().image.resize;
  features = with_new_categories(features, options, context);
  if (const std::string changes = feature_changes(features, start); !changes.empty()) {
    console.say(changes);
  }
  return features;
}

/// Plans a run that starts from `model.init_from`. If that is a checkpoint, reuses its features.
Plan plan_from_weights(CheckedJob& checked, FileSystem& files, Console& console) {
  ModelOptions& model = checked.job.model;
  std::optional<Checkpoint> checkpoint;
  std::optional<Features> fitted;
  blaming_init_from([&] {
    checkpoint = resolve_init_from(model.init_from, files, console);
    if (checkpoint) fitted = Features::from_json(checkpoint->manifest.provenance.features);
    ImageOptions& image = checked.job.data.image;
    // Published pretrained weights come with the mean and std of their images.
    if (!checkpoint &&
        adopt_normalization(files, model.init_from, checked.definition.needs(), image)) {
      console.say(
          fmt::format("they expect images with `data.image.mean = [{}]` and `data.image.std = "
                      "[{}]`, which the job gets",
                      fmt::join(image.mean, ", "), fmt::join(image.std, ", ")));
    }
  });
  if (checkpoint) {
    expect_same_inputs(model, *checkpoint);  // `model.inputs` maps columns to ONNX inputs.
    fitted = warm_features(*fitted, *checkpoint, checked, console);
  }
  Plan plan = make_training_plan(checked, fitted ? &*fitted : nullptr, data_context(console));
  blaming_init_from([&] {
    Problems problems;
    check_weights_source(files, initial_weights_source(files, plan), plan.model.layout(),
                         plan.optimization, problems);
    for (const Diagnostic& warning : problems.warnings) console.warn(warning);
    problems.throw_if_errors();
  });
  if (!checkpoint) return plan;
  const PrepareContext context = data_context(console, plan.job.seed);
  say_drift(measure_drift(plan, plan.train.records, files, *checkpoint, context), console);
  // Measure the rates of missing and unseen values again, so that later drift reports compare with
  // this run's training data, and not with the checkpoint's.
  plan.features = with_training_shares(
      {plan.train, ReadOptions::Use::train, plan.job.data, plan.features, context});
  return plan;
}

/// Prints the keys that the job omits and for which the resumed run recorded a non-default value.
void tell_of_recorded_keys(const config::Node& table, const Job& job, Console& console) {
  Job as_stated;
  try {
    as_stated = check_job(table, {}).job;
  } catch (const UserError&) {
    console.say("the keys that the job does not state are as the run recorded them");
    return;
  }
  as_stated.cluster = job.cluster;
  as_stated.model.init_from = job.model.init_from;
  std::string kept;
  for (const KeyChange& change : changed_keys(job, as_stated)) {
    kept += fmt::format("\n  {} = {}", printable(change.key), printable(change.now, 200));
  }
  if (!kept.empty()) console.say("as the run recorded them, since the job does not say:" + kept);
}

void tell_of_added_files(const Plan& plan, const TrainingState& state, Console& console) {
  if (plan.job.data.follow || plan.segments.size() <= std::max<size_t>(1, state.segments.size()))
    return;
  const Segment& added = plan.segments.back();
  console.say(fmt::format(
      "added to `data.train`: {}, with {}; these get {} of their own from version {}\n"
      "note: the features stay as they were fitted; `--init-from RUN` gives new categories rows",
      listed(mapped(added.files, &SegmentFile::name)), counted(added.records, "record"),
      counted(plan.job.train.epochs, "epoch"), with_commas(added.first_version)));
}

std::string length_text(const Plan& plan) {
  const std::optional<int64_t>& max_steps = plan.job.train.max_steps;
  if (plan.job.data.follow) {
    return "on files as they appear, until " +
           (max_steps ? "version " + with_commas(*max_steps) : "stopped");
  }
  const Schedule schedule(plan.job.train, last_segment_of(plan));
  return fmt::format("{} in {}", with_commas(schedule.last_version()),
                     counted(schedule.epoch_at(schedule.last_version()), "epoch"));
}

/// For a job whose model is `auto`: uses the data to choose the omitted keys, and prints them.
/// Under `data.follow`, it reads only `first_files`, the files of the run's first segment.
AutoJob choose_omitted_keys(const config::Node& table, const std::vector<std::string>& first_files,
                            Console& console) {
  Problems reported_later;
  const std::string path = read_job(table, reported_later).model.init_from;
  const std::unique_ptr<FileSystem> files = make_checkpoint_file_system();
  std::optional<Checkpoint> warm_start;
  blaming_init_from([&] {
    if (!path.empty() && files->is_folder(path))
      warm_start = CheckpointArguments().locate(*files, path, console);
  });
  AutoJob job = choose_job(table, warm_start ? &warm_start->manifest.provenance : nullptr,
                           data_context(console), first_files);
  std::string text = "`auto` chose these keys, which the job or `--set` may state instead:";
  for (const std::string& line : choice_lines(job.choices)) text += "\n  " + printable(line, 200);
  console.say(text);
  for (const std::string& note : job.notes) console.say("note: " + note);
  return job;
}

/// For a retrieval model: how many items it ranks, and the columns that identify an item.
std::string items_summary(const Plan& plan) {
  const Features::Spec& spec = plan.features.spec();
  const std::vector<std::string> titles = mapped(item_identifying_inputs(spec), [&](size_t input) {
    return printable(spec.inputs[input].title);
  });
  return fmt::format("{}, told apart by {}", with_commas(ranked_items(plan).size()),
                     fmt::join(titles, ", "));
}

}  // namespace

// Under `data.follow`, an `auto` model is chosen from the first segment's files alone.
CheckedJob check_training_job(const config::Node& table, Console& console,
                              const std::vector<std::string>& first_files) {
  console.set_job(table);
  const AutoJob chosen = has_auto_model(table) ? choose_omitted_keys(table, first_files, console)
                                               : AutoJob{.table = table};
  CheckedJob checked =
      check_job(chosen.table, {.usable_cores = usable_cores(), .for_training = true});
  checked.scan = chosen.scan;  // Reuses the pass over the data that `auto` made.
  expect_recordable(checked.job);
  for (const Diagnostic& warning : checked.warnings) console.warn(warning);
  return checked;
}

Plan plan_new_run(CheckedJob checked, FileSystem& files, Console& console) {
  Plan plan = checked.job.model.init_from.empty()
                  ? make_training_plan(checked, /*fitted=*/nullptr, data_context(console))
                  : plan_from_weights(checked, files, console);
  if (plan.definition.onnx_model() != nullptr) {
    const Problems problems = check_onnx_start_weights(plan);
    for (const Diagnostic& warning : problems.warnings) console.warn(warning);
    problems.throw_if_errors();
  }
  expect_to_fit_in_memory(plan, usable_memory_bytes());
  plan.segments = first_segment_of(plan);
  if (!states_training_length(checked.table) && plan.job.train.epochs > 1) {
    console.say(fmt::format("the job states no length, and gets `train.epochs = {}` for {}",
                            plan.job.train.epochs, counted(plan.train.records, "record")));
  }
  return plan;
}

// `logged` is the segments that the run's log says it began to train on.
Plan plan_resumed_run(const config::Node& table, const Checkpoint& checkpoint,
                      std::span<const Segment> logged, Console& console) {
  console.set_job(table);
  const Provenance& provenance = checkpoint.manifest.provenance;
  Job recorded = job_from_toml(provenance.job, checkpoint.folder);
  const config::Node completed =
      with_recorded_keys(table, recorded, checkpoint.manifest.state.version);
  const config::Node* def = config::find_dotted(completed, "model.def");
  const bool same_model = def != nullptr && names_same_model(def->text, recorded.model.def);
  CheckedJob checked =
      check_job(completed, {.usable_cores = usable_cores(),
                            .model_source = same_model ? provenance.model_source : "",
                            .for_training = true});
  Job& job = checked.job;
  expect_recordable(job);
  // The model's file may have moved, so only its contents are compared, and not its path.
  if (same_model) recorded.model.def = job.model.def;
  if (names_same_start(job.model.init_from, recorded.model.init_from)) {
    job.model.init_from = recorded.model.init_from;
  }
  check_resumed_job(job, recorded);
  for (const Diagnostic& warning : checked.warnings) console.warn(warning);
  tell_of_recorded_keys(table, job, console);

  const PrepareContext context = data_context(console, job.seed);
  Plan plan = job.data.follow
                  ? resume_following(checked, checkpoint.manifest, logged, context)
                  : resume_with_added_files(checked, recorded, checkpoint.manifest, context);
  if (config::find_dotted(table, "train.epochs") == nullptr && !job.data.follow &&
      plan.segments.size() <= 1 && job.train.max_steps != recorded.train.max_steps) {
    raise_epochs_to_max_steps(plan);
  }
  check_resumed_plan(plan, recorded, checkpoint.manifest);
  expect_to_fit_in_memory(plan, usable_memory_bytes());
  tell_of_added_files(plan, checkpoint.manifest.state, console);
  return plan;
}

std::string plan_summary(const Plan& plan) {
  const TrainOptions& train = plan.job.train;
  const ClusterOptions& cluster = plan.job.cluster;
  const Schedule schedule(train, plan.train.records);
  std::vector<std::vector<std::string>> rows = {{"train", plan.train.summary}};
  if (plan.scoring_data) rows.push_back({"validation", plan.scoring_data->summary});
  if (plan.features.schema().is_retrieval()) {
    rows.push_back({"items", items_summary(plan)});
    // Says whether an evaluation leaves out the items that a query already had in training.
    if (plan.scoring_data) rows.push_back({"ranked", "all items, " + excluded_items_summary(plan)});
  }
  rows.push_back(
      {"model", fmt::format("{}, {}",
                            printable(plan.definition.onnx_model() != nullptr
                                          ? short_path(plan.job.model.def)
                                          : plan.job.model.def),
                            counted(plan.model.layout().trainable_parameters(), "parameter"))});
  rows.push_back({"optimizer", fmt::format("{}, learning rate {}", plan.optimization.dense.name,
                                           plan.optimization.dense.base_rate)});
  rows.push_back({"steps", fmt::format("{}, {}, each {} of {}", length_text(plan), train.mode,
                                       counted(schedule.max_minibatches_per_step(), "minibatch"),
                                       counted(train.minibatch_size, "record"))});
  if (const EvaluationOptions& evaluation = plan.job.evaluation; evaluation.patience) {
    rows.push_back({"early stop", fmt::format("after {} in a row with no better {}",
                                              counted(*evaluation.patience, "evaluation"),
                                              printable(evaluation.monitor))});
  }
  rows.push_back(
      {"cluster",
       fmt::format("{} {}, {}", counted(cluster.workers, "worker"),
                   cluster.threads > 0 ? "of " + counted(cluster.threads, "thread")
                                       : "on " + counted(cluster.cores, "core"),
                   cluster.is_allreduce() ? "all-reduce" : counted(cluster.servers, "server"))});
  return plan.features.summary() + aligned(rows);
}

void print_notes(const Plan& plan, Console& console) {
  const TrainOptions& train = plan.job.train;
  const int64_t workers = plan.job.cluster.workers;
  if (!train.is_async() && workers > train.grads_to_wait) {
    console.say(fmt::format(
        "note: a step is {}, so {} of the {} workers will only stand by as spares; raise "
        "`train.grads_to_wait` to keep all busy (the steps grow with it)",
        counted(train.grads_to_wait, "minibatch"), workers - train.grads_to_wait, workers));
  }
  const int64_t last_version = last_version_of(plan.job, last_segment_of(plan));
  if (train.max_steps > last_version) {
    console.say(fmt::format(
        "note: the job ends at version {}, before `train.max_steps`; raise `train.epochs` to go on",
        with_commas(last_version)));
  }
  if (train.epochs > 1 && plan.model.layout().admits_by_count()) {
    console.say(
        "note: `min_count` counts an id again in each epoch, so rare ids get rows too; "
        "`train.epochs = 1` keeps them out");
  }
}

}  // namespace edl
