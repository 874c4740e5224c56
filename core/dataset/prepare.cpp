// Prepares a job's data before training or scoring. An import parses the files once into a store of
// binary records in the data cache. A `Locator` says which store a data set is in, and which of its
// records the set selects. A `split_list` names a cached list of the training and held-out records,
// and is set when a column decides the split. `fitted` is the features saved in the checkpoint that
// training starts from. Where it is null, the features are fitted on the training records.
#include "core/dataset/prepare.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/dataset/cached_import.h"
#include "core/dataset/inspection.h"
#include "core/dataset/stored_dataset.h"
#include "core/dataset/synthetic.h"
#include "core/features/class_weights.h"
#include "core/features/column_match.h"
#include "core/features/named_inputs.h"
#include "core/features/stored_labels.h"
#include "core/features/task_options.h"
#include "core/formats/pipes.h"
#include "core/s3/s3.h"

namespace edl {
namespace {

/// The random stream of synthetic records for scoring. Training draws other records, from stream 0.
constexpr int64_t scoring_synthetic_stream = 1;

void warn_all(const std::vector<Diagnostic>& warnings, const PrepareContext& context) {
  if (!context.warn) return;
  for (const Diagnostic& warning : warnings) context.warn(warning);
}

/// Lists the files of `paths`, the value of the job key `key`, and passes on any warnings.
SourceList sources_with_warnings(const std::vector<std::string>& paths, const std::string& key,
                                 const DataOptions& options, const PrepareContext& context) {
  if (paths.empty()) {
    refuse_key(key, "the job names no data",
               fmt::format("set `{}` to a file, folder or glob", key));
  }
  copy_pipes(paths, context.cache_folder);  // A pipe can be read only once, so it becomes a file.
  SourceList sources = list_sources(paths, key, options);
  warn_all(sources.warnings, context);
  return sources;
}

/// Describes the records that the locator selects from an import or from synthetic data: all of
/// them, or one side of the split into training and held-out records.
PreparedData prepared_part(const Import& import, const Locator& locator) {
  const Selection& selection = locator.selection;
  PreparedData data{.records = selection.size(),
                    .bad_records = import.bad_records,
                    .fingerprint = import.store_name,
                    .locator = locator.to_text()};
  data.summary = fmt::format("{}, {}", import.description, counted(data.records, "record"));
  if (selection.held_out > 0) {
    data.bad_records = selection.selects_held_out
                           ? import.held_out_bad_records
                           : import.bad_records - import.held_out_bad_records;
    data.fingerprint +=
        fmt::format("{}{}", selection.selects_held_out ? '+' : '-', selection.held_out);
    data.summary += fmt::format(" {} of {}", selection.selects_held_out ? "held out" : "left",
                                with_commas(selection.total));
    if (selection.selects_held_out && !import.split_rule.empty())
      data.summary += ": " + import.split_rule;
    if (!import.split_list.empty()) data.fingerprint += '/' + import.split_list;
  }
  if (data.bad_records == data.records) {
    refuse_key("data.validation_fraction", "the split leaves one side with only bad records",
               "correct the data, or give more of it");
  }
  if (data.bad_records > 0)
    data.summary += fmt::format(", {} skipped", with_commas(data.bad_records));
  return data;
}

/// For evaluation: imports each record's value in the column `data.group`, if the job names one,
/// and points the locator to those values.
Locator with_groups(Locator locator, const Features& features, const DataOptions& options,
                    const PrepareContext& context) {
  if (options.group.empty() || locator.synthetic) return locator;
  const Import groups = cached_import_of_groups(list_sources(locator.paths, /*key=*/"", options),
                                                features, options, context);
  warn_all(groups.warnings, context);
  locator.group_list = groups.store_name;
  return locator;
}

Import synthetic_import(int64_t records) {
  return {.store_name = fmt::format("synthetic:{}", records),
          .records = records,
          .description = "synthetic"};
}

/// Any job may be tried on synthetic records, so job keys that name real columns only get a
/// warning.
void warn_of_keys_for_files(const DataOptions& options, const PrepareContext& context) {
  std::vector<std::string> keys;
  const auto add = [&](const std::string& key, bool is_unset) {
    if (!is_unset) keys.emplace_back(key);
  };
  for (const TaskOptions& task : label_options(options)) {
    add(task_key(task.name, "label_map"), task.label_map.empty());
    add(task_key(task.name, "positive_label"), task.positive_label.empty());
    add(task_key(task.name, "class_weight"), !task.class_weight);
  }
  add("data.numeric", options.numeric.empty());
  add("data.categorical", options.categorical.empty());
  add("data.ids", options.ids.empty());
  add("data.ignore", options.ignore.empty());
  add("data.weight", options.weight.empty());
  add("data.image.augment", options.image.augment.empty());
  add("features", options.features.empty());
  if (keys.empty()) return;
  warn_all(
      {{.code = "key_not_honoured",
        .message = "synthetic records have columns of their own, and do without " + listed(keys),
        .key = "data.train"}},
      context);
}

/// Refuses the job keys for delimited text when none of the job's files can be delimited text.
void refuse_unused_csv_keys(const DataOptions& options, const TrainingData& data) {
  const auto is_csv = [](const PreparedData& part) { return part.summary.starts_with("csv"); };
  if (is_csv(data.train) || (data.validation && is_csv(*data.validation))) return;
  // The files of `data.predict` are not read here, and may be of any format.
  if (!options.predict.empty() && options.format.empty()) return;
  const TextOptions& text = options.text;
  for (const auto& [key, is_stated] : {std::pair{"data.delimiter", !text.delimiter.empty()},
                                       std::pair{"data.quote", text.quote.has_value()},
                                       std::pair{"data.escape", text.escape.has_value()},
                                       std::pair{"data.decimal", !text.decimal.empty()},
                                       std::pair{"data.header", text.header.has_value()},
                                       std::pair{"data.comment", text.comment.has_value()}}) {
    if (!is_stated) continue;
    refuse_key(key,
               fmt::format("`{}` is for text tables, and the data is {}", key, data.train.summary),
               R"(remove it, or set `data.format` to "csv")");
  }
}

/// A checkpoint fixes how columns are read, but the new job chooses how records are weighted.
Features with_weight_of_job(const Features& fitted, const DataOptions& options) {
  Features::Spec spec = fitted.spec();
  spec.weight_column = resolve_weight_column(
      options.weight, options.columns.empty() ? spec.header : options.columns);
  for (LabelFeature& label : spec.labels) label.class_weights.clear();
  return Features(std::move(spec));
}

Features with_class_weights(const TrainingData& data, const DataOptions& options,
                            const PrepareContext& context) {
  const auto weighs = [](const TaskOptions& task) { return task.class_weight.has_value(); };
  if (std::ranges::none_of(label_options(options), weighs)) return data.features;
  const std::vector<std::vector<double>> totals =
      class_totals({data.train, ReadOptions::Use::train, options, data.features, context});
  Features::Spec spec = data.features.spec();
  size_t target = 0;  // A target is one thing to predict. A label column may give several.
  for (LabelFeature& label : spec.labels) {
    const std::optional<config::Node> stated = label_options(options, label.name).class_weight;
    for (const size_t end = target + target_count(label); target < end; ++target) {
      if (!stated) continue;
      std::ranges::copy(class_weights(*stated, label, totals[target]),
                        std::back_inserter(label.class_weights));
    }
  }
  return Features(std::move(spec));
}

void refuse_split_of_synthetic(const DataOptions& options) {
  if (options.split_column().empty()) return;
  const std::string key =
      options.validation_time.empty() ? "data.validation_group" : "data.validation_time";
  refuse_key(key, "synthetic records have no column " + backticked(options.split_column()),
             fmt::format("remove `{}`; `data.validation_fraction` splits them at random", key));
}

void warn_of_shared_files(const DataOptions& options, const PrepareContext& context) {
  if (!context.warn || synthetic_record_count(options.train, "data.train") ||
      synthetic_record_count(options.validation, "data.validation")) {
    return;
  }
  const auto canonical_path = [](const std::string& path) -> std::filesystem::path {
    std::error_code ignored;
    if (is_s3(path)) return normal_url(path);
    return std::filesystem::canonical(path, ignored);
  };
  std::set<std::filesystem::path> trained;
  for (const Source& source : list_sources(options.train, "data.train", options).files) {
    trained.insert(canonical_path(source.path));
  }
  trained.erase(std::filesystem::path());
  for (const Source& source : list_sources(options.validation, "data.validation", options).files) {
    if (!trained.contains(canonical_path(source.path))) continue;
    context.warn({.code = "suspect_data",
                  .message = fmt::format("{} is in both `data.train` and `data.validation`, so the "
                                         "scores will flatter the model",
                                         backticked(source.path)),
                  .hint = "name other files, or hold records out with `data.validation_fraction`",
                  .key = "data.validation"});
    return;
  }
}

}  // namespace

TrainingData prepare_training(const DataOptions& options, const ModelNeeds& needs,
                              const Features* fitted, const PrepareContext& context) {
  TrainingData data;
  Import import;
  Locator locator{.cache_folder = context.cache_folder, .paths = options.train};
  if (const std::optional<int64_t> count = synthetic_record_count(options.train, "data.train")) {
    data.features = fitted != nullptr ? *fitted : synthetic_features(needs, options);
    import = synthetic_import(*count);
    locator.synthetic = true;
    refuse_split_of_synthetic(options);
    warn_of_keys_for_files(options, context);
  } else if (const SourceList sources =
                 sources_with_warnings(options.train, "data.train", options, context);
             fitted != nullptr) {
    data.features = with_max_lengths(with_weight_of_job(*fitted, options), options);
    import = cached_import_for(sources, data.features, ReadOptions::Use::train, options, context);
  } else {
    import = cached_import_and_fit(sources, options, needs, context);
    data.features = Features::from_json(import.features);
    // The columns that look like a copy of the label.
    data.suspected_label_copies = import.suspected_label_copies;
    data.features = with_max_lengths(data.features, options);
    // A model imported from ONNX takes lists padded to a fixed length. The stored records depend on
    // that length, so a `max_length` in the job calls for a second import.
    if (!needs.onnx_inputs.empty() &&
        std::ranges::any_of(options.features,
                            [](const auto& feature) { return feature.max_length.has_value(); })) {
      // The second import reports the bad records again.
      std::erase_if(import.warnings,
                    [](const auto& warning) { return warning.code == "invalid_data"; });
      warn_all(import.warnings, context);
      import = cached_import_for(sources, data.features, ReadOptions::Use::train, options, context);
    }
  }
  warn_all(import.warnings, context);

  locator.store = import.store_name;
  locator.selection = training_selection(import.records, options, context.seed);
  locator.split_list = import.split_list;
  if (!import.split_list.empty()) locator.selection.held_out = import.held_out;
  data.train = prepared_part(import, locator);
  if (!locator.synthetic) data.features = with_class_weights(data, options, context);
  if (locator.selection.held_out > 0) {
    locator.selection.selects_held_out = true;
    data.validation = prepared_part(import, with_groups(locator, data.features, options, context));
  } else if (!options.validation.empty()) {
    data.validation = prepare_scoring(options.validation, "data.validation",
                                      ReadOptions::Use::evaluate, options, data.features, context);
    warn_of_shared_files(options, context);
  }
  if (fitted == nullptr && !locator.synthetic) refuse_unused_csv_keys(options, data);
  return data;
}

// Adds the training records' categories to the vocabularies, unless the job trains on files as they
// arrive (`data.follow`).
Features with_new_categories(const Features& fitted, const DataOptions& options,
                             const PrepareContext& context) {
  if (options.follow || synthetic_record_count(options.train, "data.train") ||
      std::ranges::count(fitted.spec().inputs, Feature::Type::categorical, &Feature::type) == 0) {
    return fitted;
  }
  const Features features = with_max_lengths(with_weight_of_job(fitted, options), options);
  const SourceList sources = list_sources(options.train, "data.train", options);
  return Features::from_json(cached_import_and_grow(sources, features, options, context).features);
}

PreparedData prepare_scoring(const std::vector<std::string>& paths, const std::string& key,
                             ReadOptions::Use use, const DataOptions& options,
                             const Features& features, const PrepareContext& context) {
  const std::optional<int64_t> count = synthetic_record_count(paths, key);
  const Import import = count
                            ? synthetic_import(*count)
                            : cached_import_for(sources_with_warnings(paths, key, options, context),
                                                features, use, options, context);
  warn_all(import.warnings, context);
  Locator locator{.selection = {.total = import.records, .seed = context.seed},
                  .synthetic = count.has_value(),
                  .synthetic_seed_salt = scoring_synthetic_stream,
                  .cache_folder = context.cache_folder,
                  .store = import.store_name,
                  .paths = paths};
  if (use == ReadOptions::Use::evaluate) locator = with_groups(locator, features, options, context);
  return prepared_part(import, locator);
}

// Repeats the import that `data` describes, into the cache folder of `context`.
PreparedData prepare_again(const PreparedData& data, ReadOptions::Use use,
                           const DataOptions& options, const Features& features,
                           const PrepareContext& context) {
  Locator locator = Locator::from_text(data.locator);
  if (locator.synthetic) return data;
  import_again(locator, features, use, options, context);
  locator.cache_folder = context.cache_folder;
  PreparedData here = data;
  here.locator = locator.to_text();
  return here;
}

std::unique_ptr<Dataset> open_dataset(const PreparedData& data, const Features& features,
                                      const DataOptions& options, const ReadOptions& read) {
  const Locator locator = Locator::from_text(data.locator);
  if (locator.synthetic) return open_synthetic(locator, features, options, read);
  return open_stored(locator, features, options, read);
}

}  // namespace edl
