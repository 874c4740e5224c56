// For a warm start: brings a checkpoint's features (`start`) up to date with the columns of the new
// data. A column's role is how the job uses it (number, category, id...). A column's title is its
// name as the file spells it, which `normalized_column_name` normalises for matching.
// `needs` is what the model requires of its data, and `Features::Spec` is an editable `Features`.
#include "core/dataset/warm_features.h"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/dataset/cached_import.h"
#include "core/dataset/synthetic.h"
#include "core/features/column_match.h"
#include "core/features/task_options.h"
#include "core/features/towers.h"
#include "core/formats/pipes.h"
#include "core/formats/values.h"
#include "core/import/label_columns.h"

namespace edl {
namespace {

/// Whether columns may be added and dropped. Images, columns of integer indices and an imported
/// model's inputs must keep the shape that the model was made for. So must synthetic data, and a
/// job that keeps training on newly arriving files (`follow`).
bool columns_may_change(const Features::Spec& spec, const DataOptions& options) {
  const auto is_fixed = [](const Feature& feature) {
    return feature.type == Feature::Type::indices || !feature.onnx_input_name.empty();
  };
  return spec.image.shape.empty() && std::ranges::none_of(spec.inputs, is_fixed) &&
         !options.follow && !synthetic_record_count(options.train, "data.train");
}

/// The columns in a sample of the new data's first records, and what the job says of them.
class NewColumns {
 public:
  NewColumns(const Features::Spec& start, const DataOptions& options, const ModelNeeds& needs,
             const PrepareContext& context)
      : options_(options),
        role_patterns_(patterns_with_roles(options)),
        sources_(list_sources(options.train, "data.train", options)),
        sample_(sample_columns(sources_, start, options, context)) {
    // The model gives roles too: to its two towers' columns, to sequences of items (`histories`),
    // and to the columns that share an embedding table with such a sequence (`history_targets`).
    for (const auto* columns :
         {&needs.query_columns, &needs.item_columns, &needs.histories, &needs.history_targets}) {
      role_patterns_.insert(role_patterns_.end(), columns->begin(), columns->end());
    }
  }

  [[nodiscard]] const SourceList& sources() const { return sources_; }
  [[nodiscard]] const ColumnSample& sample() const { return sample_; }

  /// A column that `data.ignore` covers is ignored, unless the job gives it a role by name.
  [[nodiscard]] bool is_ignored(const std::string& column) const {
    return covers_column(options_.ignore, column, sample_.header) && !has_role_by_name(column);
  }

  [[nodiscard]] bool has_role_by_name(const std::string& column) const {
    return std::ranges::any_of(role_patterns_, [&](const std::string& name) {
      return resolve_column(name, sample_.header) == column;
    });
  }

  /// Whether the data surely lacks the column. Without a header, each record names its own columns,
  /// and a rare column may be missing from the sample alone, so the answer is then false.
  [[nodiscard]] bool is_absent(const std::string& column) const {
    return !sample_.header.empty() && sample_.stats.find(column) == nullptr;
  }

 private:
  const DataOptions& options_;
  std::vector<std::string> role_patterns_;  // Column names and globs with a stated role.
  SourceList sources_;
  ColumnSample sample_;
};

/// Whether a number that was constant in the checkpoint's data varies in the new data.
bool has_begun_to_vary(const Feature& feature, const DataStats& stats) {
  const ColumnStats* seen = stats.find(feature.column.name);
  return feature.constant && feature.type == Feature::Type::numeric && seen != nullptr &&
         seen->range.least < seen->range.most;
}

/// The columns that need no fitting: those that the checkpoint's features use or ignore, and the
/// job's label, record key and record weight columns.
std::set<std::string> settled_columns(const Features::Spec& start, const DataOptions& options,
                                      const NewColumns& data) {
  const ColumnSample& sample = data.sample();
  std::set<std::string> settled = {start.weight_column};
  for (const LabelFeature& label : start.labels) settled.insert(label.column.name);
  for (const Feature& feature : start.inputs) {
    if (!has_begun_to_vary(feature, sample.stats)) settled.insert(feature.column.name);
  }
  std::vector<std::string> others = options.key;
  others.push_back(options.weight);
  for (const TaskOptions& task : label_options(options)) others.push_back(task.label);
  for (const std::string& name : others) settled.insert(resolve_column(name, sample.header));
  for (const auto* titles : {&start.ignored, &start.record_id_columns}) {
    for (const std::string& title : *titles) {
      if (!data.has_role_by_name(normalized_column_name(title)))
        settled.insert(normalized_column_name(title));
    }
  }
  return settled;
}

/// The names of the columns that have values and should be fitted. Some, such as a row index or an
/// image's file name, are unused by default: they are fitted only if the job names them.
std::set<std::string> columns_to_fit(const std::set<std::string>& settled, const NewColumns& data) {
  std::set<std::string> columns;
  for (const ColumnStats& seen : data.sample().stats.columns) {
    const bool is_wanted = data.has_role_by_name(seen.name) ||
                           (!seen.is_unused_by_default && seen.numbers + seen.non_numbers > 0);
    if (is_wanted && !settled.contains(seen.name) && !data.is_ignored(seen.name)) {
      columns.insert(seen.name);
    }
  }
  return columns;
}

/// Adds the new columns that the job ignores to `spec.ignored`, so later runs ignore them too.
void note_ignored_columns(const std::set<std::string>& settled, const DataOptions& options,
                          const NewColumns& data, Features::Spec& spec) {
  // The sample leaves out ignored columns, so without a header the only ignored columns known are
  // those that `data.ignore` names.
  const std::vector<std::string>& header = data.sample().header;
  for (const std::string& title : header.empty() ? options.ignore : header) {
    const bool is_glob = header.empty() && title.find_first_of("*?[") != std::string::npos;
    const std::string column = normalized_column_name(title);
    if (!is_glob && !settled.contains(column) && data.is_ignored(column)) {
      spec.ignored.push_back(title);
    }
  }
}

/// Maps each column that only some of the training and validation files have to a file that lacks
/// it. Files whose records name their own columns do not count.
std::map<std::string, std::string> partial_columns(const Features::Spec& start,
                                                   const DataOptions& options,
                                                   const NewColumns& data,
                                                   const PrepareContext& context) {
  std::vector<Source> files = data.sources().files;
  if (!options.validation.empty() &&
      !synthetic_record_count(options.validation, "data.validation")) {
    // A validation path may be a pipe, which can be read only once, so it is copied to a file.
    copy_pipes(options.validation, context.cache_folder);
    std::ranges::move(list_sources(options.validation, "data.validation", options).files,
                      std::back_inserter(files));
  }
  ReaderOptions reading = reader_options(options);
  reading.training_header = start.header;
  set_label_columns(label_columns(start, options), reading);
  std::map<std::set<std::string>, std::string> file_by_header;
  std::set<std::string> all;
  for (const Source& file : files) {
    const OpenFile opened(file, reading);
    std::set<std::string> header;
    for (const std::string& title : opened.reader().info().columns)
      header.insert(normalized_column_name(title));
    all.insert(header.begin(), header.end());
    if (!header.empty()) file_by_header.try_emplace(std::move(header), file.path);
  }
  std::map<std::string, std::string> partial;
  for (const auto& [header, path] : file_by_header) {
    for (const std::string& column : all) {
      if (!header.contains(column)) partial.try_emplace(column, path);
    }
  }
  return partial;
}

/// Takes the new columns that some file lacks out of `wanted`, unless the job names them. Returns
/// the options under which the other columns can be fitted.
DataOptions without_partial_columns(const Features::Spec& start, DataOptions options,
                                    const NewColumns& data, const PrepareContext& context,
                                    std::set<std::string>& wanted) {
  const std::set<std::string> settled = settled_columns(start, options, data);
  for (const auto& [column, path] : partial_columns(start, options, data, context)) {
    if (settled.contains(column) || data.has_role_by_name(column)) continue;
    options.ignore.push_back(column);
    if (wanted.erase(column) == 0 || !context.warn) continue;
    context.warn({.code = "suspect_data",
                  .message = fmt::format("the new column {} is left out, since {} lacks it",
                                         backticked(column), backticked(path)),
                  .hint = "it is added once all training and validation files have it"});
  }
  return options;
}

bool has_feature(const std::vector<Feature>& features, const std::string& name) {
  return std::ranges::count(features, name, &Feature::name) > 0;
}

bool has_all_inputs(const Feature& cross, const Features::Spec& spec) {
  return std::ranges::all_of(cross.crossed_inputs, [&](const std::string& name) {
    return has_feature(spec.inputs, name);
  });
}

/// Fits all columns of the new data, as a run that starts from no checkpoint would. The result
/// holds the fitted features as JSON, and the warnings.
Import fit_anew(const Features::Spec& start, const std::set<std::string>& wanted,
                DataOptions options, const NewColumns& data, ModelNeeds needs,
                const PrepareContext& context) {
  if (options.label.empty() && options.tasks.empty() && !start.labels.empty()) {
    options.label = start.labels.front().title;
  }
  needs.has_checkpoint_classes = true;  // So the new data may have only one class.
  // Ignored columns stay ignored unless they are wanted, since some cannot be read as features.
  for (const std::string& title : start.ignored) {
    if (!wanted.contains(normalized_column_name(title))) options.ignore.push_back(title);
  }
  return cached_import_and_fit(data.sources(), options, needs, context);
}

void pass_on_warnings_about(const Feature& feature, const Import& import,
                            const PrepareContext& context) {
  for (const Diagnostic& warning : import.warnings) {
    const bool is_about_it = warning.message.find(backticked(feature.title)) != std::string::npos;
    if (context.warn && is_about_it && warning.code != "invalid_data") context.warn(warning);
  }
}

}  // namespace

Features without_dropped_columns(const Features& start, const DataOptions& options,
                                 const ModelNeeds& needs, const PrepareContext& context) {
  Features::Spec spec = start.spec();
  if (!columns_may_change(spec, options)) return start;
  const NewColumns data(spec, options, needs, context);
  std::vector<std::string> absent;
  std::erase_if(spec.inputs, [&](const Feature& feature) {
    const std::string& column = feature.column.name;
    // A model that takes no label is a two-tower model, which ignores columns in neither tower.
    const bool is_ignored = data.is_ignored(column) ||
                            (!needs.takes_label && tower_of_feature(needs, feature.name, column,
                                                                    spec.header) == Tower::none);
    if (!is_ignored && (!data.is_absent(column) || data.has_role_by_name(column))) return false;
    (is_ignored ? spec.ignored : absent).push_back(feature.title);
    return true;
  });
  // A file that lacks most columns is the wrong file, or is split into columns wrongly. The
  // features then stay as they are, so that importing the file reports the error.
  if (spec.inputs.empty() || absent.size() > spec.inputs.size()) return start;
  // Where columns are known by position, a lost column shifts the later ones out of place.
  const bool is_positional =
      !spec.header.empty() && spec.header.back() == positional_name(spec.header.size() - 1);
  if (is_positional && !absent.empty()) return start;
  if (!absent.empty() && context.warn) {
    context.warn(
        {.code = "suspect_data",
         .message =
             fmt::format("the data has no column {}, so the model goes on without", listed(absent)),
         .hint = "if that is meant, list it in `data.ignore`; a renamed column is learnt anew",
         .key = "data.train"});
  }
  std::erase_if(spec.crosses, [&](const Feature& cross) { return !has_all_inputs(cross, spec); });
  if (!data.sample().header.empty()) spec.header = data.sample().header;
  return Features(std::move(spec));
}

Features with_new_columns(const Features& start, const DataOptions& options,
                          const ModelNeeds& needs, const PrepareContext& context) {
  Features::Spec spec = start.spec();
  if (!columns_may_change(spec, options)) return start;
  const NewColumns data(spec, options, needs, context);
  const std::set<std::string> settled = settled_columns(spec, options, data);
  std::set<std::string> wanted = columns_to_fit(settled, data);
  note_ignored_columns(settled, options, data, spec);
  const bool has_new_cross = std::ranges::any_of(options.features, [&](const auto& stated) {
    return !stated.cross.empty() && !has_feature(spec.crosses, normalized_column_name(stated.name));
  });
  const auto gains_nothing = [&] { return wanted.empty() && !has_new_cross; };
  const DataOptions fit_options =
      gains_nothing() ? options : without_partial_columns(spec, options, data, context, wanted);
  if (gains_nothing()) return Features(std::move(spec));

  const Import import = fit_anew(spec, wanted, fit_options, data, needs, context);
  const Features::Spec fresh = Features::from_json(import.features).spec();
  const auto is_wanted = [&](const std::string& name) {
    return wanted.contains(normalized_column_name(name));
  };
  const auto add = [&](Feature feature, std::vector<Feature>& features) {
    pass_on_warnings_about(feature, import, context);
    const bool has_trained_rows =
        !feature.table.empty() &&
        std::ranges::count(start.spec().inputs, feature.table, &Feature::table) > 0;
    // A feature whose `dense_width` is 0 enters the model as embedding ids. Its new embedding rows
    // start as zeros, so that the new column has no effect at first.
    feature.starts_at_zero = feature.dense_width == 0 && !has_trained_rows;
    features.push_back(std::move(feature));
  };
  std::erase_if(spec.inputs, [&](const Feature& old) { return is_wanted(old.column.name); });
  for (const Feature& feature : fresh.inputs) {
    if (is_wanted(feature.column.name)) add(feature, spec.inputs);
  }
  for (const Feature& cross : fresh.crosses) {
    if (!has_feature(spec.crosses, cross.name) && has_all_inputs(cross, spec)) {
      add(cross, spec.crosses);
    }
  }
  std::erase_if(spec.ignored, is_wanted);
  std::erase_if(spec.record_id_columns, is_wanted);
  std::ranges::copy_if(fresh.ignored, std::back_inserter(spec.ignored), is_wanted);
  std::ranges::copy_if(fresh.record_id_columns, std::back_inserter(spec.ignored), is_wanted);
  return Features(std::move(spec));
}

}  // namespace edl
