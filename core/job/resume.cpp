// Decides whether a job may resume a run from its checkpoint. `recorded` is the job that the
// checkpoint stores, a "table" is a TOML table, and a "key" is a dotted job key. A "version" is a
// count of training steps, and a "plan" is a job with its data prepared and its model built.
#include "core/job/resume.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/config/settings.h"
#include "core/job/added_files.h"
#include "core/job/auto_job.h"
#include "core/job/fitted_data.h"
#include "core/job/imported_weights.h"
#include "core/job/schedule.h"
#include "core/model/imported_model.h"
#include "core/zoo/zoo.h"

namespace edl {
namespace {

// The keys that may change on resume, besides a task's `metrics` and `threshold`. Paths are among
// them: files may move, because their contents are compared instead.
constexpr std::array<std::string_view, 17> changeable_keys = {"name",
                                                              "model.zoo",
                                                              "model.metrics",
                                                              "data.train",
                                                              "data.validation",
                                                              "data.predict",
                                                              "data.group",
                                                              "data.max_bad_records",
                                                              "data.settle_seconds",
                                                              "train.epochs",
                                                              "train.max_steps",
                                                              "train.minibatches_per_task",
                                                              "train.max_minibatch_retry_num",
                                                              "evaluation",
                                                              "predict",
                                                              "checkpoint",
                                                              "cluster"};

std::string value_or_unset(const config::Node* node) {
  return node == nullptr ? "not set" : config::to_inline_toml(*node);
}

bool is_table(const config::Node* node) {
  return node != nullptr && node->kind == config::Node::Kind::table;
}

/// Whether a table's entry decides which other keys the table has, as an optimizer's name does.
bool selects_kind(const std::string& table, const std::string& entry) {
  return (table == "model" && entry == "def") || (table == "train" && entry == "mode") ||
         (table.starts_with("optimizer") && entry == "name");
}

std::string key_inside(const std::string& table, const std::string& entry) {
  return table.empty() ? entry : table + '.' + entry;
}

bool may_change_on_resume(const std::string& key) {
  if (matches_glob("task.*.metrics", key) || matches_glob("task.*.threshold", key)) {
    return std::ranges::count(key, '.') == 2;  // Not an entry of a `label_map`.
  }
  return std::ranges::any_of(changeable_keys, [&](std::string_view path) {
    return key.starts_with(path) && (key.size() == path.size() || key[path.size()] == '.');
  });
}

/// Appends to `changes` each key at or below `key` whose value differs between two jobs. `now` or
/// `before` is null if its job lacks the key.
void find_changes(const config::Node* now, const config::Node* before, const std::string& key,
                  std::vector<KeyChange>& changes) {
  if (!is_table(now) || !is_table(before)) {
    KeyChange change{.key = key, .now = value_or_unset(now), .before = value_or_unset(before)};
    if (change.now != change.before) changes.push_back(std::move(change));
    return;
  }
  for (const config::Node& entry : now->children) {
    const size_t earlier_changes = changes.size();
    find_changes(&entry, before->find(entry.name), key_inside(key, entry.name), changes);
    // Another model or optimizer has other keys, which would bury the change that matters.
    if (selects_kind(key, entry.name) && changes.size() > earlier_changes) return;
  }
  for (const config::Node& entry : before->children) {
    if (now->find(entry.name) == nullptr) {
      find_changes(nullptr, &entry, key_inside(key, entry.name), changes);
    }
  }
}

/// Adds the entries of `recorded` that `table` lacks, unless `table` names a different model,
/// training mode or optimizer.
void fill_from(const config::Node& recorded, const std::string& key, config::Node& table) {
  for (const config::Node& entry : recorded.children) {
    const config::Node* stated = table.find(entry.name);
    if (stated != nullptr && selects_kind(key, entry.name) &&
        !names_same_model(lowercase(stated->text), lowercase(entry.text))) {
      return;
    }
  }
  for (const config::Node& entry : recorded.children) {
    const std::string inner = key_inside(key, entry.name);
    config::Node* stated = table.find(entry.name);
    if (stated == nullptr) {
      table.children.push_back(entry);
      continue;
    }
    // The params may be written as a string of `key=value` pairs, which must become a table first.
    if (inner == "model.params") table.set(entry.name, config::parse_pairs(*stated));
    if (is_table(stated) && is_table(&entry)) fill_from(entry, inner, *stated);
  }
}

/// Clears the recorded keys that the new job `table` must not inherit, because it states an
/// alternative key or they no longer apply.
void drop_replaced_keys(const config::Node& table, int64_t version, Job& recorded) {
  const auto states = [&](std::string_view key) {
    return config::find_dotted(table, key) != nullptr;
  };
  // A run that has reached its `max_steps` does not inherit that limit, so that it can go on.
  if (states("train.epochs") || recorded.train.max_steps <= version)
    recorded.train.max_steps.reset();
  if (states("checkpoint.every_steps")) recorded.checkpoint.every_seconds.reset();
  if (states("checkpoint.every_seconds")) recorded.checkpoint.every_steps.reset();
  if (states("data.validation_fraction")) recorded.data.validation.clear();

  const config::Node* validation = config::find_dotted(table, "data.validation");
  if (validation == nullptr) return;
  if (!validation->text.empty() || !validation->children.empty()) {
    recorded.data.validation_fraction.reset();
  } else if (!recorded.data.validation_fraction) {
    // An empty `data.validation` removes the validation data, so [evaluation] no longer applies.
    recorded.evaluation = {};
  }
}

/// A model's source without comments, formatting, description and default optimizer.
std::string graph_of(const std::string& source) {
  config::Node graph = config::parse_toml(source, "the model");
  graph.erase("description");
  graph.erase("optimizer");
  return config::to_toml(graph);
}

/// Whether the user's own model file differs from the `stored` source. A run resumes with the
/// stored graph, so such an edit would be silently ignored. Built-in models are exempt, since they
/// may change between releases.
bool user_model_file_changed(const ModelOptions& model, const std::string& stored) {
  if (names_onnx_file(model.def)) return onnx_file_changed(model, stored);
  // A Zoo holds the built-in models, and those in the folder passed to it.
  const std::string source = Zoo(model.zoo).find(model.def).source;
  const std::vector<ModelTemplate> built_in = Zoo("").all();
  const bool is_built_in =
      std::ranges::find(built_in, source, &ModelTemplate::source) != built_in.end();
  return !is_built_in && graph_of(source) != graph_of(stored);
}

void check_resumed_length(const Plan& plan, const Job& recorded, const Manifest& manifest,
                          Problems& problems) {
  // A segment is a group of files trained on together. Files added during a run form new ones.
  const int64_t last = last_version_of(plan.job, last_segment_of(plan));
  const int64_t recorded_last = last_version_of(recorded, last_segment_of(plan));
  const std::string key = plan.job.train.max_steps == last ? "train.max_steps" : "train.epochs";
  if (last < manifest.state.version) {
    problems.errors.push_back(refusal_to_resume(
        fmt::format("the job ends at version {}, but the run has reached version {}",
                    with_commas(last), with_commas(manifest.state.version)),
        key, "raise " + backticked(key)));
  } else if (last != recorded_last && plan.optimization.depends_on_job_length()) {
    problems.errors.push_back(refusal_to_resume(
        fmt::format("{} now ends the job at version {}, but `optimizer.schedule` was stretched "
                    "over {}, so the steps so far would have had other learning rates",
                    backticked(key), with_commas(last), counted(recorded_last, "step")),
        key, "change it back"));
  }
}

}  // namespace

Diagnostic refusal_to_resume(const std::string& cause, std::string key, std::string_view remedy) {
  return {.code = "cannot_resume",
          .message = "cannot resume: " + cause,
          .hint = fmt::format("{}, or start a new run; `--init-from RUN` carries the weights over",
                              remedy),
          .key = std::move(key)};
}

// Fills in the recorded value of each key that `table`, the job as written, does not state.
config::Node with_recorded_keys(config::Node table, Job recorded, int64_t version) {
  // `model.def = "auto"` stands for the model that the run chose.
  if (config::Node* model = table.find("model"); model != nullptr && has_auto_model(table)) {
    model->erase("def");
  }
  drop_replaced_keys(table, version, recorded);
  config::Node fallback = to_node(std::move(recorded));
  fallback.erase("cluster");
  fill_from(fallback, "", table);
  return table;
}

std::vector<KeyChange> changed_keys(const Job& now, const Job& before) {
  const config::Node now_table = to_node(now);
  const config::Node before_table = to_node(before);
  std::vector<KeyChange> changes;
  find_changes(&now_table, &before_table, "", changes);
  return changes;
}

void check_resumed_job(const Job& job, const Job& recorded) {
  Problems problems;
  for (const KeyChange& change : changed_keys(job, recorded)) {
    // A run that trains on files as they arrive (`data.follow`) has already cached each record's
    // group for ranking metrics, so the column that gives the groups cannot change.
    const bool is_fixed_by_cache = job.data.follow && change.key == "data.group";
    if (may_change_on_resume(change.key) && !is_fixed_by_cache) continue;
    problems.errors.push_back(refusal_to_resume(
        fmt::format("{} is {}, but was {} when the run was trained", backticked(change.key),
                    printable(change.now, 200), printable(change.before, 200)),
        change.key, "change it back"));
  }
  problems.throw_if_errors();
}

std::optional<std::string> change_of_data(const Plan& plan, const Job& recorded,
                                          const Provenance& before) {
  const PreparedData& data = plan.train;
  if (data.records != before.data_records) {
    return fmt::format("it has {}, and had {}", counted(data.records, "record"),
                       with_commas(before.data_records));
  }
  if (data.fingerprint == before.data_fingerprint) return std::nullopt;
  // A fingerprint is a hash of the records as stored, and starts with `2:` if any are sparse. If
  // only the new one has a prefix, the same data may have been stored dense before.
  const bool is_comparable =
      !data.fingerprint.starts_with("2:") || before.data_fingerprint.find(':') != std::string::npos;
  if (is_comparable) return "the number of records is the same, but not their contents";
  // The fallback is to check the data against the fitted features. That cannot work after a warm
  // start (`model.init_from`), whose features may have been fitted on other records.
  if (!recorded.model.init_from.empty()) return std::nullopt;
  const std::optional<std::string> column = column_unlike_its_feature(plan);
  if (!column) return std::nullopt;
  return fmt::format("the column {} has other values", backticked(*column));
}

void check_resumed_plan(const Plan& plan, const Job& recorded, const Manifest& manifest) {
  const Provenance& before = manifest.provenance;
  Problems problems;
  if (user_model_file_changed(plan.job.model, before.model_source)) {
    problems.errors.push_back(
        refusal_to_resume(fmt::format("the {} of model {} has changed since the run was trained",
                                      plan.definition.onnx_model() != nullptr ? "file" : "graph",
                                      backticked(plan.job.model.def)),
                          "model.def", "restore its file"));
  }
  if (const std::optional<std::string> change = change_of_data(plan, recorded, before)) {
    problems.errors.push_back(
        refusal_to_resume("`data.train` is not the data that the run was trained on: " + *change,
                          "data.train", "restore the data"));
  } else {
    check_resumed_length(plan, recorded, manifest, problems);
  }
  problems.throw_if_errors();
}

}  // namespace edl
