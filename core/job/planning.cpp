// Checks a job's keys, model and optimizer, and then makes its Plan: the data, features, model and
// metrics that all processes of the cluster share. A job key is a setting such as `data.train`.
#include "core/job/planning.h"

#include <algorithm>
#include <optional>
#include <ranges>

#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/dataset/inspection.h"
#include "core/dataset/synthetic.h"
#include "core/features/stored_labels.h"
#include "core/features/towers.h"
#include "core/graph/label_link.h"
#include "core/job/following.h"
#include "core/job/length.h"
#include "core/job/life_cycles.h"
#include "core/job/retrieval.h"
#include "core/job/task_settings.h"
#include "core/tensor/instruction_set.h"

namespace edl {
namespace {

template <typename Action>
void collect_mistakes(Problems& problems, const Action& action) {
  try {
    action();
  } catch (const UserError& error) {
    const std::vector<Diagnostic>& found = error.diagnostics();
    problems.errors.insert(problems.errors.end(), found.begin(), found.end());
  }
}

bool has_error_at(const Problems& problems, std::string_view key) {
  return std::ranges::any_of(problems.errors,
                             [key](const Diagnostic& error) { return error.key == key; });
}

void check_training_keys(const Job& job, Problems& problems) {
  // Under `data.follow`, a job keeps training on new files as they appear.
  check_follow_keys(job, problems);
  if (job.data.train.empty() && !has_error_at(problems, "data.train") &&
      !has_error_at(problems, "data")) {
    problems.add_key_error(
        "data.train", "the job names no data to train on",
        R"(write `train = "FILE"` in [data], or `train = "synthetic:1000"` to try it out)");
  }
  if (!job.data.validation.empty() || job.data.holds_out()) return;

  const std::string hint = "set `validation` or `validation_fraction` in [data]";
  if (job.evaluation.patience) {
    problems.add_key_error("evaluation.patience", "`evaluation.patience` needs validation data",
                           hint);
  } else if (job.evaluation.every_steps) {
    problems.warnings.push_back({.code = "key_not_honoured",
                                 .message = "nothing is evaluated without validation data",
                                 .hint = hint,
                                 .key = "evaluation.every_steps"});
  }
}

template <typename Hook>
void check_hook(const std::map<std::string, Hook>& hooks, const std::string& name,
                const std::string& key, Problems& problems) {
  if (name.empty() || hooks.contains(name)) return;
  const auto names = mapped(hooks, [](const auto& entry) { return entry.first; });
  problems.add_key_error(
      key, fmt::format("`{}` names {}, which no plug-in provides", key, backticked(name)),
      names.empty() ? "set `model.zoo` to the plug-in that has it" : suggestion(name, names));
}

/// Checks the job's [optimizer] table when the model has errors. The check needs to know which
/// optimizer is meant: either the job names it, or the model loads without the job's `model.params`
/// and supplies its default.
void check_optimizer_alone(ModelOptions model, const config::Node& optimizer, Problems& problems) {
  std::optional<config::Node> defaults;
  if (optimizer.find("name") != nullptr) defaults.emplace();
  Problems ignored;
  model.params.reset();
  if (!defaults && !model.def.empty()) {
    collect_mistakes(ignored, [&] { defaults = ModelDefinition::find(model).default_optimizer(); });
  }
  if (defaults) read_optimization(optimizer, *defaults, problems);
}

void check_monitor(const std::string& monitor, const MetricSet& metrics, Problems& problems) {
  const std::vector<std::string> names = metrics.names();
  if (std::ranges::find(names, monitor) != names.end()) return;
  problems.add_key_error(
      "evaluation.monitor",
      fmt::format("`evaluation.monitor` names {}, which is not among the job's metrics",
                  backticked(monitor)),
      fmt::format("choose one of {}, or add it to `model.metrics`", listed(names)));
}

void warn_of_unused_group(const Plan& plan, const PrepareContext& context) {
  const auto needs_groups = [&](const std::string& name) {
    return plan.metrics.needs_groups(name);
  };
  if (!context.warn || plan.job.data.group.empty() ||
      std::ranges::any_of(plan.metrics.names(), needs_groups)) {
    return;
  }
  context.warn({.code = "key_not_honoured",
                .message = "none of the job's metrics uses `data.group`",
                .hint = "add `gauc` or `ndcg@10` to `model.metrics`; to hold out whole groups, set "
                        "`data.validation_group`",
                .key = "data.group"});
}

void warn_of_unscored_classes(const Plan& plan, const PrepareContext& context) {
  const DataOptions& options = plan.job.data;
  if (!context.warn || !plan.scoring_data || synthetic_record_count(options.train, "data.train") ||
      synthetic_record_count(options.validation, "data.validation")) {
    return;
  }
  // `scoring_data` is the validation data. `class_totals` sums record weights by [target][class].
  const bool is_held_out = options.validation.empty();
  const std::vector<std::vector<double>> scored = class_totals(
      {*plan.scoring_data, is_held_out ? ReadOptions::Use::train : ReadOptions::Use::evaluate,
       options, plan.features, context});
  if (std::ranges::count(scored | std::views::join, 0.0) == 0) return;
  const std::vector<std::vector<double>> trained =
      class_totals({plan.train, ReadOptions::Use::train, options, plan.features, context});
  std::vector<std::string> lacking;
  for (size_t index = 0; const Target& target : plan.features.schema().targets) {
    for (size_t i = 0; i < target.classes.size(); ++i) {
      if (scored[index][i] > 0 || trained[index][i] == 0) continue;
      lacking.push_back((target.name.empty() ? "" : target.name + " = ") + target.classes[i]);
    }
    ++index;
  }
  if (lacking.empty()) return;
  context.warn(
      {.code = "suspect_data",
       .message = fmt::format("no validation record has the label {}, so the scores, and any "
                              "choice of the best checkpoint, say nothing of finding it",
                              listed(lacking)),
       .hint = is_held_out ? "raise `data.validation_fraction`, or name a file with every class in "
                             "`data.validation`"
                           : "add records of every class to `data.validation`"});
}

/// Refuses negative labels for any target that has the `poisson` loss (and so a softplus link).
void check_poisson_labels(const Plan& plan, const PrepareContext& context) {
  const DataOptions& options = plan.job.data;
  if (synthetic_record_count(options.train, "data.train")) return;
  const InspectedData trained{plan.train, ReadOptions::Use::train, options, plan.features, context};
  const std::vector<LabelFeature>& labels = plan.features.spec().labels;
  for (size_t i = 0, target = 0; i < labels.size(); target += target_count(labels[i++])) {
    // `least_label` is the minimum over all records, sampled or not.
    if (plan.model.has_softplus_link(target) && sample_records(trained, i).least_label < 0) {
      refuse_poisson_label(plan.features.schema().targets[target]);
    }
  }
}

}  // namespace

// `table` is the parsed job file. Its `model.def` names the model, and `model.zoo` the plug-ins.
CheckedJob check_job(const config::Node& table, const CheckOptions& options) {
  instruction_set();  // Refuses a bad `EDL_ISA` environment variable before any data is read.
  Problems problems;
  Job job = read_job(table, problems);
  if (options.for_training) check_training_keys(job, problems);
  resolve_cluster(job, options.usable_cores);  // Chooses the number of workers, if unset.

  std::optional<ModelDefinition> definition;
  if (!has_error_at(problems, "model.def") && !has_error_at(problems, "model.zoo") &&
      !has_error_at(problems, "model")) {
    collect_mistakes(problems,
                     [&] { definition = ModelDefinition::find(job.model, options.model_source); });
  }
  const config::Node optimizer = job.optimizer.value_or(config::Node{});
  if (!definition) {
    check_optimizer_alone(job.model, optimizer, problems);
    throw UserError(problems.errors);
  }
  Optimization optimization =
      read_optimization(optimizer, definition->default_optimizer(), problems);
  if (!definition->needs().takes_label) {  // Only a retrieval model has no label.
    refuse_label_keys(job, problems);
    resolve_retrieval_job(table, job, problems);
  }
  if (options.for_training && job.data.follow && optimization.depends_on_job_length()) {
    problems.add_key_error("optimizer.schedule",
                           "`optimizer.schedule` needs the job's length, and under `data.follow` "
                           "it has none",
                           "give the schedule `total_steps`, or choose another");
  }
  check_hook(definition->hooks().transforms, job.data.transform, "data.transform", problems);
  check_hook(definition->hooks().processors, job.predict.processor, "predict.processor", problems);
  problems.throw_if_errors();

  job.optimizer = optimization.resolved;
  job.model.params.reset();
  if (!definition->params().children.empty()) job.model.params = definition->params();
  return {.job = std::move(job),
          .definition = std::move(*definition),
          .optimization = std::move(optimization),
          .warnings = std::move(problems.warnings),
          .table = table};
}

Plan make_plan(const CheckedJob& checked, Features features) {
  const ModelDefinition& definition = checked.definition;
  const std::vector<std::string>& named_metrics = checked.job.model.metrics;
  // Features loaded from a two-tower checkpoint must each feed the same tower as in training.
  expect_same_towers(definition.needs(), features.spec());
  Problems problems;
  apply_task_settings(checked.job, features.targets(), problems);
  std::optional<Model> model;
  std::optional<MetricSet> metrics;
  // A life cycle says when an id gets and loses its embedding row.
  collect_mistakes(problems,
                   [&] { model = build_with_life_cycles(definition, features, checked.job.data); });
  collect_mistakes(problems, [&] {
    metrics.emplace(named_metrics.empty() ? definition.default_metrics() : named_metrics,
                    features.schema(), definition.hooks(), !checked.job.data.group.empty());
    check_monitor(checked.job.evaluation.monitor, *metrics, problems);
  });
  if (!model || !metrics || !problems.errors.empty()) throw UserError(problems.errors);
  return {.job = checked.job,
          .features = std::move(features),
          .definition = definition,
          .model = std::move(*model),
          .optimization = checked.optimization,
          .metrics = std::move(*metrics)};
}

// `fitted` is a checkpoint's features, or null to fit them to the data.
Plan make_training_plan(const CheckedJob& checked, const Features* fitted, PrepareContext context) {
  context.seed = static_cast<uint64_t>(checked.job.seed);
  // If the files were scanned to choose a model automatically, that scan's statistics are reused.
  context.last_scan = checked.scan;
  TrainingData data =
      prepare_training(checked.job.data, checked.definition.needs(), fitted, context);
  // A job that keeps training on new files must accept categories that the first files lack.
  if (checked.job.data.follow) data.features = with_open_vocabularies(data.features, context);
  Plan plan = make_plan(checked, std::move(data.features));
  plan.cache_folder = context.cache_folder;
  plan.train = std::move(data.train);
  plan.scoring_data = std::move(data.validation);
  check_poisson_labels(plan, context);
  warn_of_unscored_classes(plan, context);
  warn_of_unused_group(plan, context);
  choose_length(checked.table, plan);  // Chooses the number of epochs, unless the job sets it.
  return plan;
}

}  // namespace edl
