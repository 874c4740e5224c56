// Builds the job that `edl evaluate` and `edl predict` run: the job `recorded` in a checkpoint,
// with the data and the cluster of the job that the user has `given`. Keys are the job's TOML keys.
#include "cli/workspace/scoring_job.h"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include "cli/terminal/formatting.h"
#include "cli/workspace/checkpoint_choice.h"
#include "cli/workspace/job_file.h"
#include "cli/workspace/run_folder.h"
#include "core/base/text.h"
#include "core/job/auto_job.h"
#include "core/job/planning.h"
#include "core/job/retrieval.h"
#include "core/model/imported_model.h"

namespace edl {
namespace {

void copy_key(const config::Node& from, config::Node& to, const std::string& section,
              const std::string& key) {
  if (const config::Node* value = config::find_dotted(from, section + '.' + key)) {
    section_of(to, section).set(key, *value);
  }
}

/// In a multi-task job, the user may override each task's labels, metrics and threshold.
void copy_task_keys(const config::Node& given, config::Node& job) {
  config::Node* tasks = job.find("task");
  if (tasks == nullptr) return;
  for (config::Node& task : tasks->children) {
    for (const char* key : {"label", "label_map", "metrics", "threshold"}) {
      if (const config::Node* value = config::find_dotted(given, task_key(task.name, key)))
        task.set(key, *value);
    }
  }
}

/// Takes the decision thresholds from the job file in the training run's folder, since the user may
/// have resumed the run with other thresholds after the checkpoint was saved.
void take_run_thresholds(FileSystem& files, const Checkpoint& checkpoint, config::Node& job) {
  const std::string run = std::filesystem::path(checkpoint.folder).parent_path().parent_path();
  const std::string path = run + "/job.toml";
  if (!holds_run(run) || !files.exists(path)) return;
  try {
    const config::Node run_job = config::parse_toml(files.read_text(path), path);
    const config::Node* threshold = config::find_dotted(run_job, "predict.threshold");
    if (threshold != nullptr) section_of(job, "predict").set("threshold", *threshold);
    if (job.find("task") != nullptr && run_job.find("task") != nullptr)
      job.set("task", *run_job.find("task"));
  } catch (const UserError&) {
    return;  // The checkpoint is usable even if the run's job file is damaged.
  }
}

}  // namespace

// `path` is what the user named: `checkpoint` itself, or the training run that holds it.
config::Node recorded_job(FileSystem& files, const std::string& path,
                          const Checkpoint& checkpoint) {
  config::Node job = config::parse_toml(checkpoint.manifest.provenance.job,
                                        "the job in " + short_path(checkpoint.folder));
  if (!names_one_checkpoint(path, checkpoint)) take_run_thresholds(files, checkpoint, job);
  return job;
}

// `zoo`, unless empty, replaces `model.zoo`, the path of the model's plug-in.
Plan plan_of_checkpoint(config::Node recorded, const Provenance& provenance,
                        const std::string& zoo) {
  config::Node job = without_training_keys(std::move(recorded));
  if (!zoo.empty()) section_of(job, "model").set("zoo", path_value(zoo, "--zoo"));
  return make_plan(check_job(job, {.model_source = provenance.model_source}),
                   Features::from_json(provenance.features));
}

// Sets `data.key` to the columns that are copied into predictions. Returns true if it fell back on
// the row id column that training detected.
bool choose_record_id_columns(Plan& plan) {
  std::vector<std::string>& keys = plan.job.data.key;
  // A model that takes no label is a retrieval model.
  if (!plan.definition.needs().takes_label) keys = retrieval_id_columns(plan);
  if (!keys.empty()) return false;
  keys = plan.features.spec().record_id_columns;
  return !keys.empty();
}

config::Node without_training_keys(config::Node recorded) {
  recorded.erase("cluster");
  for (const char* key : {"init_from", "init_optimizer", "init_skip"}) {
    section_of(recorded, "model").erase(key);
  }
  for (const char* key : {"monitor", "patience"}) section_of(recorded, "evaluation").erase(key);
  return recorded;
}

config::Node scoring_job(config::Node recorded, const config::Node& given) {
  const config::Node trained = without_training_keys(std::move(recorded));
  config::Node job = trained;
  for (const char* section : {"data", "cluster", "predict"}) {
    if (const config::Node* table = given.find(section)) job.set(section, *table);
  }
  // The label, the transform and the class weights are part of what the model was trained on.
  if (config::find_dotted(job, "data.label") == nullptr) copy_key(trained, job, "data", "label");
  if (config::find_dotted(job, "data.group") == nullptr) copy_key(trained, job, "data", "group");
  if (config::find_dotted(job, "data.task") == nullptr) copy_key(trained, job, "data", "task");
  copy_key(trained, job, "data", "transform");
  section_of(job, "data").erase("class_weight");
  copy_key(trained, job, "data", "class_weight");
  // An auto model (`model.def` omitted or "auto") is chosen from the data, as its validation split
  // may be. So the split that training used is the default.
  if (has_auto_model(given) && config::find_dotted(job, "data.validation") == nullptr &&
      config::find_dotted(job, "data.validation_fraction") == nullptr) {
    copy_key(trained, job, "data", "validation_fraction");
  }

  copy_key(given, job, "model", "zoo");
  copy_key(given, job, "model", "metrics");
  copy_task_keys(given, job);
  copy_key(given, job, "evaluation", "max_minibatches");
  // The minibatch size decides how sums round, so only a `--set` argument overrides it.
  const config::Node* size = config::find_dotted(given, "train.minibatch_size");
  if (size != nullptr && size->from_command_line) copy_key(given, job, "train", "minibatch_size");
  return job;
}

// Warns of values in `given` that `merged` ignores. `settings` are the `--set` arguments.
std::vector<Diagnostic> overruled_keys(const config::Node& given, const config::Node& merged,
                                       const std::vector<std::string>& settings) {
  std::vector<std::string> keys = {"data.class_weight"};
  if (!has_auto_model(given)) keys.insert(keys.begin(), "model.def");
  for (const std::string& setting : settings) {
    const std::string key = setting.substr(0, setting.find('='));
    // The user's `max_length` is applied to the checkpoint's features, so it needs no warning.
    if (key.ends_with(".max_length")) continue;
    if (key != "name" && std::ranges::count(keys, key) == 0) keys.push_back(key);
  }
  std::vector<Diagnostic> warnings;
  for (const std::string& key : keys) {
    const config::Node* requested = config::find_dotted(given, key);
    const config::Node* used = config::find_dotted(merged, key);
    const auto text = [](const config::Node* node) { return config::to_inline_toml(*node); };
    if (requested == nullptr || (used != nullptr && text(used) == text(requested))) continue;
    if (key == "model.def" && used != nullptr && names_same_model(requested->text, used->text))
      continue;
    const std::string kept = used == nullptr ? "" : ": it has " + printable(text(used), 200);
    warnings.push_back({.code = "key_not_honoured",
                        .message = fmt::format("{} has no effect, as the checkpoint decides{}",
                                               backticked(key), kept),
                        .key = key});
  }
  return warnings;
}

}  // namespace edl
