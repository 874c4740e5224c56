// `model.def = "auto"`: reads the training data, and chooses values for the keys that the TOML job
// leaves out. A warm start is a job that begins from the checkpoint in `model.init_from`.
#include "core/job/auto_job.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/config/settings.h"
#include "core/dataset/inspection.h"
#include "core/dataset/synthetic.h"
#include "core/dataset/warm_features.h"
#include "core/features/column_match.h"
#include "core/features/label_meaning.h"
#include "core/features/task_options.h"
#include "core/import/scan.h"
#include "core/job/auto_rules.h"
#include "core/job/length.h"
#include "core/job/planning.h"
#include "core/job/schedule.h"

namespace edl {
namespace {

/// Checks the job with a stand-in model that takes any data, so that mistakes in its keys are found
/// before the data is read.
CheckedJob check_with_stand_in(config::Node table) {
  const config::Node* model = table.find("model");
  if (model == nullptr || model->kind == config::Node::Kind::table) {
    config::apply_setting(table, "model.def=mlp", /*origin=*/"auto", /*folder=*/"");
    table.find("model")->erase("params");
  }
  if (config::find_dotted(table, "optimizer.name") == nullptr) table.erase("optimizer");
  if (config::Node* evaluation = table.find("evaluation")) evaluation->erase("patience");
  return check_job(table, {.for_training = true});
}

void add_missing_entries(const config::Node& from, config::Node& table) {
  for (const config::Node& entry : from.children) {
    if (config::Node* stated = table.find(entry.name)) {
      add_missing_entries(entry, *stated);
    } else {
      table.children.push_back(entry);
    }
  }
}

class JobChooser {
 public:
  JobChooser(config::Node table, PrepareContext context,
             const std::vector<std::string>& first_files)
      : table_(std::move(table)),
        checked_(check_with_stand_in(table_)),
        context_(std::move(context)) {
    context_.seed = static_cast<uint64_t>(checked_.job.seed);
    // A job that keeps training on arriving files is judged by its first ones.
    if (!first_files.empty()) checked_.job.data.train = first_files;
    // The chosen job fits its features again, so warnings about the data are left until then.
    context_.warn = nullptr;
    // Keeps the result of the pass over the files, for the chosen job to reuse.
    context_.last_scan = std::make_shared<LastScan>();
    // `model.params` may be a string of `key=value` pairs, which this turns into a table.
    if (const config::Node* params = config::find_dotted(table_, "model.params")) {
      table_.find("model")->set("params", config::parse_pairs(*params));
    }
  }

  AutoJob choose(const Provenance* warm_start) {
    if (warm_start != nullptr) adopt_model_of(*warm_start);
    if (!synthetic_record_count(checked_.job.data.train, "data.train")) {
      choose_from_data(warm_start);
    } else if (warm_start == nullptr) {
      set("model.def=mlp");
    }
    config::Node table = table_;
    if (table.find("model") != nullptr) table.find("model")->erase("def");
    add_missing_entries(choices_, table);
    return {.table = std::move(table),
            .choices = choices_,
            .notes = notes_,
            .scan = context_.last_scan};
  }

 private:
  void choose_from_data(const Provenance* warm_start) {
    DataOptions options = checked_.job.data;
    // The validation files and the class weights are left out: they may name labels that become
    // classes only once the task is chosen.
    options.validation.clear();
    options.class_weight.reset();
    for (TaskOptions& task : options.tasks) task.class_weight.reset();
    std::optional<Features> fitted;
    if (warm_start != nullptr) fitted = features_of_warm_start(*warm_start, options);
    data_ = prepare_training(options, {.takes_ids = true}, fitted ? &*fitted : nullptr, context_);
    profile_.records = data_.train.records + (data_.validation ? data_.validation->records : 0);
    profile_.task = data_.features.schema().targets.front().task;
    if (warm_start != nullptr && !data_.features.spec().image.shape.empty())
      kind_ = DataKind::images;

    std::vector<std::string> label_settings;
    // The first label decides the model, so the loop visits it last and leaves it in `sample_`.
    for (size_t label = data_.features.spec().labels.size(); label-- > 0;) {
      sample_ = sample_records(
          {data_.train, ReadOptions::Use::train, options, data_.features, context_}, label);
      profile_.task = sampled_label().task;
      if (warm_start == nullptr) choose_task();
      find_label_copies();
      add_label_settings(options, /*may_choose_loss=*/warm_start == nullptr, label_settings);
    }
    ignore_label_copies();
    if (warm_start == nullptr) {
      choose_id_columns();
      choose_model();
    }
    for (const std::string& setting : label_settings) set(setting);
    choose_training();
  }

  /// The checkpoint's features, plus the data's new columns, so that each new column can be checked
  /// for being a copy of a label.
  Features features_of_warm_start(const Provenance& warm_start, const DataOptions& options) {
    Features kept = without_dropped_columns(Features::from_json(warm_start.features), options,
                                            /*needs=*/{}, context_);
    for (const Feature& feature : kept.spec().inputs) trained_inputs_.insert(feature.name);
    if (states("data.ignore") || kept.spec().labels.empty()) return kept;
    return with_new_columns(kept, options, {.takes_ids = true}, context_);
  }

  [[nodiscard]] const LabelFeature& sampled_label() const {
    return data_.features.spec().labels[sample_.label_index];
  }
  /// The job key of the sampled label's `setting`, such as `model.loss` or `task.NAME.loss`.
  [[nodiscard]] std::string label_key(std::string_view setting) const {
    return task_key(sampled_label().name, setting);
  }

  /// For a label that is never negative: adds a `min_prediction` of 0, and if the label is skewed
  /// the Poisson loss.
  void add_label_settings(const DataOptions& options, bool may_choose_loss,
                          std::vector<std::string>& settings) const {
    if (profile_.task != Task::regression || least_label(options) < 0) return;
    if (!states("model.min_prediction")) settings.push_back(label_key("min_prediction") + "=0");
    if (may_choose_loss && !states("model.loss") && has_skewed_label(sampled_label(), sample_)) {
      settings.push_back(label_key("loss") + "=poisson");
    }
  }

  /// The smallest value of the sampled label. Held-out records count too, since the chosen
  /// `validation_fraction` may move some of them to training.
  [[nodiscard]] double least_label(const DataOptions& options) const {
    if (!data_.validation) return sample_.least_label;
    const RecordSample held_out = sample_records(
        {*data_.validation, ReadOptions::Use::train, options, data_.features, context_},
        sample_.label_index);
    return std::min(sample_.least_label, held_out.least_label);
  }

  /// Whether the job, as the user wrote it, sets `key`.
  [[nodiscard]] bool states(std::string_view key) const {
    return config::find_dotted(table_, key) != nullptr;
  }

  /// Whether the job already says how to use the feature's column, as `data.numeric` does.
  [[nodiscard]] bool states_role(const Feature& feature) const {
    return covers_column(patterns_with_roles(checked_.job.data), feature.column.name,
                         data_.features.spec().header);
  }

  /// Records the choice `key=value`, unless the user's job sets that key.
  void set(const std::string& setting) {
    const std::string key = setting.substr(0, setting.find('='));
    if (key != "model.def" && states(key)) return;
    if (key.starts_with("optimizer.") &&
        (states("optimizer.name") || states("optimizer" + key.substr(key.rfind('.'))))) {
      return;
    }
    config::apply_setting(choices_, setting, /*origin=*/"auto", /*folder=*/"");
  }

  void set(const std::string& key, const config::Node& value) {
    set(key + '=' + config::to_inline_toml(value));
  }

  void set_columns(const std::string& key, const std::vector<size_t>& inputs) {
    config::Node titles = config::Node::of_array({});
    for (const size_t input : inputs) {
      titles.children.push_back(config::Node::of_string(data_.features.spec().inputs[input].title));
    }
    set(key, titles);
  }

  void adopt_model_of(const Provenance& warm_start) {
    const Job recorded = job_from_toml(warm_start.job, checked_.job.model.init_from);
    const ModelOptions& model = recorded.model;
    set("model.def", config::Node::of_string(model.def));
    if (!model.zoo.empty()) set("model.zoo", config::Node::of_string(model.zoo));
    if (!model.loss.empty()) set("model.loss", config::Node::of_string(model.loss));
    for (const auto& [section, table] :
         {std::pair{"model.params.", model.params}, {"optimizer.", recorded.optimizer}}) {
      for (const config::Node& entry : table.value_or(config::Node{}).children) {
        set(section + entry.name, entry);
      }
    }
    for (const TaskOptions& task : checked_.job.data.tasks) {
      const std::string loss = label_options(recorded.data, task.name).loss;
      if (!loss.empty()) set(task_key(task.name, "loss"), config::Node::of_string(loss));
    }
    // DeepFM is meant for click data, in which ids such as user and item predict the label.
    if (model.def == "deepfm") kind_ = DataKind::clicks;
  }

  /// Whether the job's metrics, loss and other keys make sense for the task.
  [[nodiscard]] bool job_allows(Task task) const {
    if (task == Task::regression && states(label_key("class_weight"))) return false;
    // Plans the job for a stand-in label of that task.
    Features::Spec spec = data_.features.spec();
    spec.labels[sample_.label_index].task = task;
    spec.labels[sample_.label_index].mean = 1;
    spec.labels[sample_.label_index].classes.assign(task == Task::regression ? 0 : 10, "");
    try {
      make_plan(checked_, Features(std::move(spec)));
      return true;
    } catch (const UserError&) {
      return false;
    }
  }

  void choose_task() {
    if (states(label_key("type"))) return;
    const std::optional<LabelMeaning> meaning = meaning_of_label(data_.features.spec(), sample_);
    if (!meaning) return;
    const Task other = meaning->task == Task::regression ? Task::multiclass : Task::regression;
    const bool is_overruled = !job_allows(meaning->task) && job_allows(other);
    profile_.task = is_overruled ? other : meaning->task;
    set(fmt::format("{}={}", label_key("type"), task_name(profile_.task)));
    if (is_overruled) return;
    notes_.push_back(fmt::format(
        "the label {} has {}, which look like {} by {}; if they are not, set `{}` to \"{}\"",
        backticked(sampled_label().title), counted(meaning->distinct_values, "whole number"),
        other == Task::regression ? "classes" : "amounts",
        meaning->by_name ? "its name" : "the data", label_key("type"), task_name(other)));
  }

  /// Whether the feature may be a copy of the label. Fitting features anew lists such columns in
  /// `suspected_label_copies`. In a warm start, any new column that is not constant may be a copy.
  [[nodiscard]] bool may_copy_label(const Feature& feature) const {
    if (trained_inputs_.empty())
      return std::ranges::count(data_.suspected_label_copies, feature.title) > 0;
    constexpr size_t least_records = 20;  // Fewer records may match their labels by chance.
    return !trained_inputs_.contains(feature.name) && !feature.constant &&
           sample_.labels.size() >= least_records;
  }

  void find_label_copies() {
    const Features::Spec& spec = data_.features.spec();
    if (states("data.ignore")) return;
    for (size_t i = 0; i < spec.inputs.size(); ++i) {
      if (!states_role(spec.inputs[i]) && may_copy_label(spec.inputs[i]) &&
          is_exact_copy(spec, sample_, i, profile_.task)) {
        copies_.insert(i);
      }
    }
  }

  void ignore_label_copies() {
    if (copies_.empty() || copies_.size() == data_.features.spec().inputs.size()) return;
    set_columns("data.ignore", {copies_.begin(), copies_.end()});
    for (const size_t input : copies_) sample_.inputs[input].clear();
    notes_.emplace_back(
        "the ignored columns are copies of the label; `data.ignore = []` keeps them");
  }

  void choose_id_columns() {
    const Features::Spec& spec = data_.features.spec();
    if (!spec.image.shape.empty()) return;
    const std::vector<bool> type_is_unstated = mapped(spec.inputs, [&](const Feature& feature) {
      return !states_role(feature) && !states("data.ids");
    });
    profile_.ids = find_id_columns(spec, sample_, profile_.task, type_is_unstated);
    // `numeric_inputs` are the id columns that would otherwise be read as numbers.
    if (profile_.ids.numeric_inputs.empty()) return;
    set_columns("data.ids", profile_.ids.numeric_inputs);
    notes_.emplace_back(
        "`data.ids` has whole numbers whose order says nothing of the label; if they are amounts, "
        "list them in `data.numeric`");
  }

  void choose_model() {
    const Features::Spec& spec = data_.features.spec();
    profile_.columns = std::ssize(spec.inputs);
    for (const Feature& feature : spec.inputs) profile_.numeric_width += feature.dense_width;
    profile_.image = spec.image.shape;
    profile_.image_size_is_stated = !checked_.job.data.image.size.empty();
    profile_.has_columns_beside_image = !spec.image.shape.empty() && has_non_image_inputs(spec);
    kind_ = kind_of_data(profile_);
    for (const std::string& setting : model_settings(profile_)) set(setting);
  }

  void choose_training() {
    const Job& job = checked_.job;
    TrainOptions train = job.train;
    if (!states("train.minibatch_size")) {
      train.minibatch_size = minibatch_size_for(kind_, profile_.records);
      set(fmt::format("train.minibatch_size={}", train.minibatch_size));
    }
    // Under `data.follow` a job trains on arriving files until it is stopped, and evaluates on each
    // before training on it. So it needs no validation split and no number of epochs.
    if (job.data.follow) return;
    int64_t records = data_.train.records;
    const double fraction = held_out_share_for(kind_, profile_.records);
    const bool chooses_split = !job.data.validation_fraction && job.data.validation.empty() &&
                               !states("data.validation") && fraction > 0;
    if (chooses_split) {
      set(fmt::format("data.validation_fraction={}", fraction));
      records = profile_.records - held_out_count(profile_.records, fraction);
    }
    const bool validates = chooses_split || job.data.holds_out() || !job.data.validation.empty();
    if (!validates || states_training_length(table_)) return;

    const int64_t steps_per_epoch = Schedule(train, records).steps_per_epoch();
    const EarlyStoppingLength length = early_stopping_length_for(kind_, records, steps_per_epoch);
    set(fmt::format("train.epochs={}", length.epochs));
    if (states("evaluation.patience")) return;
    const int64_t period = job.evaluation.every_steps.value_or(length.steps_between_evaluations);
    if (period != steps_per_epoch) set(fmt::format("evaluation.every_steps={}", period));
    set(fmt::format("evaluation.patience={}", ceil_div(length.steps_of_patience, period)));
  }

  config::Node table_;  // The TOML job as the user wrote it.
  CheckedJob checked_;
  PrepareContext context_;

  TrainingData data_;    // The training data, prepared as for a job without `auto`.
  RecordSample sample_;  // Some training records, with one of their labels.
  DataProfile profile_;  // The facts about the data that the choices are based on.
  std::set<std::string> trained_inputs_;  // The inputs that a warm start takes over, by name.
  std::set<size_t> copies_;               // The inputs that are copies of a label.
  DataKind kind_ = DataKind::tabular;

  config::Node choices_;
  std::vector<std::string> notes_;
};

}  // namespace

bool has_auto_model(const config::Node& table) {
  const config::Node* def = config::find_dotted(table, "model.def");
  return def == nullptr || def->text == "auto";
}

AutoJob choose_job(config::Node table, const Provenance* warm_start, PrepareContext context,
                   const std::vector<std::string>& first_files) {
  if (warm_start == nullptr && config::find_dotted(table, "model.def") == nullptr &&
      config::find_dotted(table, "model.zoo") != nullptr) {
    refuse_key("model.zoo", "`model.def` is required beside `model.zoo`",
               "name one of the zoo's models, or write `def = \"auto\"`");
  }
  return JobChooser(std::move(table), std::move(context), first_files).choose(warm_start);
}

std::vector<std::string> choice_lines(const config::Node& choices) {
  std::vector<std::string> lines;
  for (const config::Node& entry : choices.children) {
    if (entry.kind != config::Node::Kind::table) {
      lines.push_back(entry.name + " = " + config::to_inline_toml(entry));
      continue;
    }
    for (const std::string& line : choice_lines(entry)) lines.push_back(entry.name + '.' + line);
  }
  return lines;
}

}  // namespace edl
