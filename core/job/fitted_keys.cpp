// A checkpoint's features (column types, vocabularies, scales) were fitted when it was trained.
// This file refuses the job keys that contradict those features. For a warm start
// (`model.init_from`), the parameter `warm` holds the checkpoint's features, updated to the job's
// columns. It is null when evaluating or predicting. The parameter `table` is the job's TOML.
#include "core/job/fitted_keys.h"

#include <algorithm>
#include <array>
#include <set>

#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/features/column_match.h"
#include "core/features/column_values.h"
#include "core/features/crosses.h"
#include "core/features/feature_stats.h"
#include "core/features/image_input.h"
#include "core/features/requests.h"
#include "core/features/stored_labels.h"
#include "core/features/task_options.h"
#include "core/formats/values.h"

namespace edl {
namespace {

/// The job keys that decide how features are fitted.
constexpr std::array<std::string_view, 14> keys_of_fitting = {"data.label",
                                                              "data.task",
                                                              "data.positive_label",
                                                              "data.numeric",
                                                              "data.categorical",
                                                              "data.ids",
                                                              "data.key",
                                                              "data.ignore",
                                                              "data.weight",
                                                              "data.image",
                                                              "data.datetime",
                                                              "data.text",
                                                              "features",
                                                              "task"};

bool asks_for_same_features(const Job& first, const Job& second) {
  const auto text_of = [](const Job& job) {
    const config::Node table = to_node(job);
    std::string text;
    for (const std::string_view key : keys_of_fitting) {
      const config::Node* value = config::find_dotted(table, key);
      text += (value == nullptr ? "" : config::to_inline_toml(*value)) + '\n';
    }
    return text;
  };
  return text_of(first) == text_of(second);
}

/// Whether the feature agrees with the job key `features.NAME.type` having the value `type`.
/// Images, and `indices` (integers that serve as ids unhashed), agree with any value.
bool has_type(const Feature& feature, const std::string& type) {
  using enum Feature::Type;
  if (type.empty() || feature.type == indices || feature.type == image) return true;
  if (type == "text" || feature.column.splits_into_words)
    return type == "text" && feature.column.splits_into_words;
  if (type == "datetime") return feature.type == datetime;
  if (type == "numeric") return feature.type == numeric || feature.type == buckets;
  // A categorical feature whose vocabulary outgrew its limit has the type `ids`, but its column
  // still holds categories.
  return type == "ids" ? feature.type == ids : feature.column.kind == Column::Kind::category;
}

/// Whether the feature replaces a missing value with `fill`.
bool has_fill(const Feature& feature, const std::string& fill) {
  if (feature.column.kind != Column::Kind::number) return feature.fill_text == trimmed(fill);
  const auto is_fill = [&](const auto& number) {
    return number && feature.fill == (feature.takes_signed_log ? signed_log(*number) : *number);
  };
  return feature.column.stores_doubles ? is_fill(parse_double(fill)) : is_fill(parse_number(fill));
}

/// A combiner pools a record's embedding rows. With a single row, all agree except `none`, which
/// asks for a sequence.
bool has_combiner(const Feature& feature, const std::string& name) {
  return feature.combiner == combiner_named(name) ||
         (!feature.column.is_list && feature.type != Feature::Type::indices &&
          feature.crossed_inputs.empty() && name != "none");
}

/// The first key of `asked`, a [features.NAME] table of the job, that the feature contradicts, if
/// any. `fitted_with` is the same table in the checkpoint's job, for keys whose value the feature
/// does not record.
std::optional<std::string_view> contradicted_key(const FeatureOptions& asked,
                                                 const Feature& feature,
                                                 const FeatureOptions& fitted_with) {
  const auto transform = [&]() -> std::string_view {
    if (feature.type != Feature::Type::numeric) return "";
    if (feature.takes_signed_log) return "log";
    if (!fitted_with.transform.empty()) return fitted_with.transform;
    // By default, the inputs of an imported ONNX model are not standardised.
    return feature.onnx_input_name.empty() ? "standardize" : "none";
  };
  std::vector<double> boundaries = asked.boundaries;
  for (double& boundary : boundaries) {
    if (!feature.column.stores_doubles) boundary = static_cast<float>(boundary);
  }
  const std::initializer_list<std::pair<std::string_view, bool>> agreements = {
      {"transform", asked.transform.empty() || asked.transform == transform()},
      {"boundaries", boundaries.empty() || boundaries == feature.boundaries},
      {"fill", !asked.fill || has_fill(feature, *asked.fill)},
      {"separator", asked.separator.empty() || asked.separator == feature.column.separator},
      {"combiner", asked.combiner.empty() || has_combiner(feature, asked.combiner)},
      {"embedding_dim", !asked.embedding_dim || asked.embedding_dim == feature.embedding_dim},
      {"hash_buckets", !asked.hash_buckets || asked.hash_buckets == feature.hash_buckets},
      {"min_count",
       !asked.min_count || feature.type == Feature::Type::ids ||
           asked.min_count == fitted_with.min_count.value_or(default_min_count(feature.column))},
      {"table", asked.table.empty() || asked.table == feature.table},
      {"type", has_type(feature, asked.type)}};
  for (const auto& [key, agrees] : agreements) {
    if (!agrees) return key;
  }
  return std::nullopt;
}

class FittedKeysCheck {
 public:
  FittedKeysCheck(const DataOptions& options, const DataOptions& fitted_with,
                  const Checkpoint& checkpoint, const Features* warm)
      : options_(options),
        fitted_with_(fitted_with),
        folder_(checkpoint.folder),
        fitted_(Features::from_json(checkpoint.manifest.provenance.features).spec()),
        training_(warm != nullptr) {
    for (const Feature& feature : fitted_.inputs) stored_columns_.insert(feature.column.name);
    if (warm != nullptr) fitted_ = warm->spec();
    header_ = options.columns.empty() ? fitted_.header : options.columns;
    for (const Feature& feature : fitted_.inputs) inputs_[feature.column.name].push_back(&feature);
  }

  void check(const config::Node& table) {
    check_tasks();
    for (const LabelFeature& label : fitted_.labels) check_label(label);
    check_other_columns();
    check_image(config::find_dotted(table, "data.image.resize") != nullptr);
    problems_.throw_if_errors();
    for (const auto& [column, requests] : match_columns().by_column) check_column(column, requests);
    for (const FeatureOptions& asked : options_.features) check_cross(asked);
    problems_.throw_if_errors();
  }

 private:
  void refuse(const std::string& key, const std::string& cause) {
    const std::string_view remedy =
        training_ ? "to fit the features anew, start from an `edl export` of the checkpoint, with "
                    "the tensors that change in `model.init_skip`"
                  : "train the job again; `--checkpoint PATH --data FILE` needs no job";
    problems_.errors.push_back(
        {.code = "invalid_job",
         .message = fmt::format("{} cannot be applied: the checkpoint {}", backticked(key), cause),
         .hint = fmt::format("remove it, or {}", remedy),
         .key = key});
  }

  /// A training job must have exactly the checkpoint's tasks. A job that evaluates or predicts may
  /// leave any of them out.
  void check_tasks() {
    for (const TaskOptions& task : options_.tasks) {
      if (std::ranges::count(fitted_.labels, task.name, &LabelFeature::name) == 0) {
        refuse("task." + task.name, "has no such task");
      }
    }
    for (const LabelFeature& label : fitted_.labels) {
      if (!training_ || label.name.empty() ||
          std::ranges::count(options_.tasks, label.name, &TaskOptions::name) > 0)
        continue;
      problems_.add_key_error(
          "model.init_from",
          fmt::format("the checkpoint has the task {}, and the job has not",
                      backticked(label.name)),
          fmt::format("add [task.{}]; with `weight = 0` it is not trained", label.name));
    }
  }

  void check_label(const LabelFeature& label) {
    const TaskOptions asked = label_options(options_, label.name);
    const auto key = [&](std::string_view setting) { return task_key(label.name, setting); };
    if (!asked.type.empty() && asked.type != task_type(label)) {
      refuse(key("type"), fmt::format("was trained for a {} task", task_type(label)));
    }
    if (!asked.separator.empty() && asked.separator != label.column.separator) {
      refuse(key("separator"), "splits the labels in another way");
    }
    if (asked.positive_label.empty()) return;
    if (task_type(label) != "binary") {
      refuse(key("positive_label"), "has no positive label");
    } else if (value_id(label.column, asked.positive_label) !=
               value_id(label.column, label.classes[1])) {
      refuse(key("positive_label"), "has the positive label " + backticked(label.classes[1]));
    }
  }

  /// Checks that the label, weight and `data.key` (record id) columns are not inputs of the
  /// checkpoint. `data.key` may name an input when not training, since it is then only copied to
  /// the predictions.
  void check_other_columns() {
    const auto expect_no_input = [&](const std::string& key, const std::string& name) {
      if (name.empty() || !inputs_.contains(resolve_column(name, header_))) return;
      refuse(key, fmt::format("takes {} as an input", backticked(name)));
    };
    expect_no_input("data.label", options_.label);
    for (const TaskOptions& task : options_.tasks)
      expect_no_input(task_key(task.name, "label"), task.label);
    if (training_) {
      for (const std::string& name : options_.key) expect_no_input("data.key", name);
      expect_no_input("data.weight", options_.weight);
    } else if (!options_.weight.empty() &&
               resolve_column(options_.weight, header_) != fitted_.weight_column) {
      refuse("data.weight", fitted_.weight_column.empty()
                                ? "was trained without weights"
                                : "weighs records by " + backticked(fitted_.weight_column));
    }
  }

  void check_image(bool job_sets_resize) {
    const ImageOptions& options = options_.image;
    const ImageInput& fitted = fitted_.image;
    if (fitted.shape.empty()) {
      if (is_set(options)) refuse("data.image", "takes no images");
      return;
    }
    const ImageInput asked = image_input(options, fitted.shape);
    if (asked.shape != fitted.shape) {
      refuse("data.image.size", "takes images of " + shape_text(fitted.shape));
      return;
    }
    if (job_sets_resize && asked.resize != fitted.resize) {
      refuse("data.image.resize", "resizes images with " + backticked(fitted.resize));
    }
    const auto same = [](std::vector<float> values, const std::vector<float>& wanted, float fill) {
      values.resize(wanted.size(), fill);
      return values == wanted;
    };
    if (!options.mean.empty() && !same(fitted.mean, asked.mean, 0)) {
      refuse("data.image.mean", "subtracts another mean");
    }
    if (!options.std.empty() && !same(fitted.std, asked.std, 1)) {
      refuse("data.image.std", "divides by another deviation");
    }
  }

  /// Matches the job's column lists (`data.numeric` and the like) and [features.NAME] tables
  /// against the columns that the checkpoint knows.
  [[nodiscard]] ColumnRequests match_columns() const {
    DataStats stats;
    const auto add = [&](const std::string& title) {
      const std::string key = normalized_column_name(title);
      if (stats.index_by_name.try_emplace(key, stats.columns.size()).second) {
        stats.columns.push_back({.name = key, .title = title});
      }
    };
    const std::vector<TaskOptions> labels = mapped(fitted_.labels, [](const LabelFeature& label) {
      return TaskOptions{.name = label.name, .label = label.column.name};
    });
    for (const TaskOptions& task : labels) add(task.label);
    for (const auto& [column, features] : inputs_) add(column);
    std::ranges::for_each(fitted_.ignored, add);
    std::ranges::for_each(fitted_.record_id_columns, add);

    // `check_other_columns` has dealt with `data.weight`, and with inputs named in `data.key`.
    DataOptions roles = options_;
    roles.weight.clear();
    std::erase_if(roles.key, [&](const std::string& name) {
      return inputs_.contains(resolve_column(name, header_));
    });
    const ModelNeeds needs;
    std::vector<Diagnostic> absent_columns;  // Not errors: the new data may have these columns.
    return match_requests({.options = roles,
                           .needs = needs,
                           .file = folder_,
                           .file_info = {.columns = header_},
                           .labels = labels},
                          stats, absent_columns);
  }

  /// `requests` are the features that the job asks of the column, and none if it ignores it.
  void check_column(const std::string& column, const std::vector<FeatureRequest>& requests) {
    const auto features = inputs_.find(column);
    // A column that a warm start adds was fitted with this job's keys, so it agrees with them.
    if (features != inputs_.end() && !stored_columns_.contains(column)) return;
    if (requests.empty() && features != inputs_.end()) {
      refuse("data.ignore", fmt::format("takes {} as an input", backticked(column)));
    }
    for (const FeatureRequest& request : requests) {
      if (features == inputs_.end()) {
        refuse(request.key, "ignores " + backticked(column));
      } else if (const auto key = contradicted_by_all(request.options, features->second)) {
        const bool is_list = request.key.starts_with("data.");  // A list such as `data.numeric`.
        refuse(is_list || *key == "type" ? request.key : fmt::format("{}.{}", request.key, *key),
               fmt::format("reads {} in another way", backticked(column)));
      }
    }
  }

  void check_cross(const FeatureOptions& asked) {
    if (asked.cross.empty()) return;
    const std::string key = "features." + asked.name + '.';
    const auto cross =
        std::ranges::find(fitted_.crosses, normalized_column_name(asked.name), &Feature::name);
    if (cross == fitted_.crosses.end() || cross->crossed_inputs != crossed_inputs(asked, fitted_)) {
      refuse(key + "cross", "has no such cross");
    } else if (const auto contradicted = contradicted_by_all(asked, {&*cross})) {
      refuse(key + std::string(*contradicted), "reads that cross in another way");
    }
  }

  /// A key of `asked` that is contradicted, or nothing if any of `features` agrees with all its
  /// keys. A column has several features if several [features.NAME] tables name it.
  [[nodiscard]] std::optional<std::string_view> contradicted_by_all(
      const FeatureOptions& asked, const std::vector<const Feature*>& features) const {
    const auto named = std::ranges::find(fitted_with_.features, asked.name, &FeatureOptions::name);
    const FeatureOptions earlier = named == fitted_with_.features.end() ? FeatureOptions{} : *named;
    std::optional<std::string_view> key;
    for (const Feature* feature : features) {
      key = contradicted_key(asked, *feature, earlier);
      if (!key) break;
    }
    return key;
  }

  const DataOptions& options_;
  const DataOptions& fitted_with_;  // The data options of the checkpoint's own job.
  std::string folder_;
  Features::Spec fitted_;            // The checkpoint's features, or `warm`'s.
  std::vector<std::string> header_;  // The data's column names.
  bool training_;                    // Whether this is a warm start.
  std::map<std::string, std::vector<const Feature*>> inputs_;  // By column; points into `fitted_`.
  std::set<std::string> stored_columns_;                       // The checkpoint's input columns.
  Problems problems_;
};

}  // namespace

void expect_keys_fit_checkpoint(const config::Node& table, const Checkpoint& checkpoint,
                                const Features* warm) {
  Problems already_reported;
  const Job job = read_job(table, already_reported);
  const Job recorded = job_from_toml(checkpoint.manifest.provenance.job, checkpoint.folder);
  // A job with the same feature keys as the checkpoint's own job passes unchecked, however those
  // keys would be read today. The exception is a warm start from a run that was itself
  // warm-started, since its features may have been fitted under yet another job's keys.
  const bool trusts_recorded_job = warm == nullptr || recorded.model.init_from.empty();
  if (trusts_recorded_job && asks_for_same_features(job, recorded)) return;
  FittedKeysCheck(job.data, recorded.data, checkpoint, warm).check(table);
}

}  // namespace edl
