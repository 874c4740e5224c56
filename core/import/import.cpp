// Imports a job's data files. A pass over the files writes their records to a store, a binary copy
// in the cache. Its `Layout` lists the columns to keep and the role of each: input, label, weight,
// or key (a column of `data.key`, which is copied into predictions). A bad record is one that could
// not be parsed; the store keeps it, marked.
#include "core/import/import.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <tuple>
#include <utility>

#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/features/column_match.h"
#include "core/features/date_order.h"
#include "core/features/fit.h"
#include "core/features/task_options.h"
#include "core/features/vocabulary.h"
#include "core/import/column_split.h"
#include "core/import/label_columns.h"
#include "core/import/scan.h"
#include "core/import/time_warning.h"
#include "core/schema/limits.h"

namespace edl {
namespace {

/// The layout is guessed from a sample, and the pass is repeated if the full data gives another.
/// A third pass is needed only if the new layout changes which records are skipped as bad.
constexpr int max_import_passes = 4;

/// When a data file lists images by path, the reader puts their bytes in the column `image` and
/// their paths in `file`. A user who names `image` in `data.key` means the path.
DataOptions with_paths_as_keys(DataOptions options) {
  for (std::string& key : options.key) {
    if (normalized_column_name(key) == "image") key = "file";
  }
  return options;
}

/// Looks at the top of the first file that has any columns or records. Returns its path too.
std::pair<std::string, FileInfo> first_file_info(const SourceList& sources,
                                                 const ReaderOptions& reading) {
  std::pair<std::string, FileInfo> first;
  for (const Source& source : sources.files) {
    const OpenFile file(source, reading);
    first = {source.path, file.reader().info()};
    Chunk chunk;
    if (!first.second.columns.empty() || file.reader().next(chunk)) break;
  }
  return first;
}

/// Gathers what `infer_schema` needs besides statistics: the options, labels and first header.
SchemaInferenceInput schema_inference_input(const SourceList& sources, const DataOptions& options,
                                            const ModelNeeds& needs) {
  SchemaInferenceInput input{.options = options, .needs = needs};
  if (needs.takes_label) input.labels = label_options(options);
  ReaderOptions reading = reader_options(options);
  const auto resolve = [&](const TaskOptions& task) {
    return resolve_column(task.label, options.columns);
  };
  set_label_columns(mapped(input.labels, resolve), reading);
  // The label's name helps to recognise a header line. A column number does not, since a record
  // may hold the same number.
  if (parse_index(reading.label)) reading.label.clear();
  std::tie(input.file, input.file_info) = first_file_info(sources, reading);
  for (TaskOptions& task : input.labels)
    task.label = resolve_column(task.label, input.file_info.columns);
  return input;
}

Import import_of(const ScanResult& scan, std::string store, const SourceList& sources) {
  Import import{.store_name = std::move(store),
                .records = scan.stats.records,
                .bad_records = scan.bad_records,
                .description = fmt::format("{}, {}", scan.description,
                                           counted(std::ssize(sources.files), "file")),
                .warnings = scan.bad_record_reports};
  for (Diagnostic& report : import.warnings) report.message = "skipped: " + report.message;
  if (const int64_t unlisted = import.bad_records - std::ssize(import.warnings); unlisted > 0) {
    import.warnings.push_back(
        {.code = "invalid_data", .message = "skipped " + counted(unlisted, "more bad record")});
  }
  return import;
}

/// Reports expected columns that no record has. In a format with no header, whose records name
/// their own columns, nothing else would notice a wrong file.
void check_columns_were_seen(const SourceList& sources, const Layout& layout,
                             const DataStats& stats, std::vector<Diagnostic>& warnings) {
  std::vector<std::string> unseen;
  bool saw_an_input = false;
  for (size_t i = 0; i < layout.columns.size(); ++i) {
    const LayoutColumn& column = layout.columns[i];
    const bool seen = !stats.columns[i].title.empty();  // `title` is the name as a file spells it.
    if (!seen && column.role == LayoutColumn::Role::key) {
      refuse_file(
          {.file = sources.files[0].path},
          fmt::format("no record has {}, which is `data.key`", backticked(column.column.name)),
          "correct the key, or remove it");
    }
    if (column.role != LayoutColumn::Role::input || column.optional) continue;
    saw_an_input |= seen;
    if (!seen) unseen.push_back(column.column.name);
  }
  if (unseen.empty()) return;
  Diagnostic problem{
      .code = "invalid_data",
      .message = fmt::format("no record has {}, which the model was trained on", listed(unseen)),
      .hint = "check that this is the right file, and that its keys are spelt alike",
      .place = Place{.file = sources.files[0].path}};
  if (!saw_an_input) throw UserError(std::move(problem));
  warnings.push_back(std::move(problem));
}

/// A date's pattern describes the files and not the model, so a job may replace the pattern of a
/// fitted feature.
void set_date_formats(const DataOptions& options, const std::vector<std::string>& header,
                      Features::Spec& spec) {
  for (const FeatureOptions& stated : options.features) {
    for (Feature& feature : spec.inputs) {
      if (!stated.format.empty() && feature.column.is_timestamp &&
          covers_column(stated.column_patterns(), feature.column.name, header)) {
        set_date_format(stated.format, feature.column);
      }
    }
  }
}

/// Gives each column of dates the order of day and month that the files show. Returns whether the
/// pass read a date in the wrong order, and so must be repeated.
bool follow_date_orders(const Layout& layout, const DataStats& stats, Features::Spec& spec) {
  bool was_misread = false;
  // The layout lists the key columns first, and then the inputs.
  auto position = std::ranges::count(layout.columns, LayoutColumn::Role::key, &LayoutColumn::role);
  for (Feature& feature : spec.inputs) {
    const ColumnStats& column_stats = stats.columns[position++];
    const Column::DateOrder order = date_order_of(feature.column, column_stats);
    was_misread |= std::exchange(feature.column.date_order, order) != order &&
                   !column_stats.ambiguous_date.empty();
    check_date_order(feature, column_stats);
  }
  return was_misread;
}

/// Changes the layout so that a pass also keeps the text of each input's distinct categories.
Layout keeping_categories(Layout layout) {
  for (LayoutColumn& column : layout.columns) {
    if (column.role == LayoutColumn::Role::input && column.column.kind == Column::Kind::category) {
      column.max_distinct = max_vocabulary;
    }
  }
  return layout;
}

std::unique_ptr<Store> open_new_store(const Import& import, const PrepareContext& context) {
  std::unique_ptr<Store> store = Store::open(context.cache_folder, import.store_name);
  if (!store) refuse_damaged_store();
  return store;
}

/// Whether the selection has records that are not marked bad, and all of those have the weight 0.
bool is_weightless(const Store& store, const Layout& layout, const Selection& selection) {
  const auto weight =
      std::ranges::find(layout.columns, LayoutColumn::Role::weight, &LayoutColumn::role);
  if (weight == layout.columns.end()) return false;
  bool has_good_record = false;
  for (int64_t i = 0; i < selection.size(); ++i) {
    RecordCursor record = store.record(selection(i));
    if (record.take_is_bad()) continue;
    for (auto input = layout.columns.begin();; ++input) {
      input += record.skip_absent_columns();  // A sparse record omits the inputs that it lacks.
      if (input >= weight) break;
      record.skip(input->column);
    }
    if (record.take<float>() != 0) return false;
    has_good_record = true;
  }
  return has_good_record;
}

/// Refuses records whose weights are all 0, which leave nothing to learn from and no mean to
/// report.
void check_weights(const Store& store, const Layout& layout, Selection selection,
                   const ScanInput& files) {
  const auto refuse = [&](const std::string& records, std::string hint) {
    throw UserError({.code = "invalid_data",
                     .message = fmt::format("every {} has the weight 0", records),
                     .hint = std::move(hint),
                     .key = "data.weight"});
  };
  const std::vector<Source>& sources = files.sources.files;
  if (is_weightless(store, layout, {.total = selection.total})) {
    refuse(fmt::format("record of {}{}", backticked(sources[0].path),
                       sources.size() > 1 ? " and the files after it" : ""),
           "give some records a weight above 0, or remove `data.weight`");
  }
  for (const bool held_out : {false, true}) {
    selection.selects_held_out = held_out;
    if (!is_weightless(store, layout, selection)) continue;
    refuse(held_out ? "record that is held out" : "record that is left for training",
           "give more records a weight above 0, or change `data.validation_fraction`");
  }
}

void count_held_out_bad_records(const Store& store, Selection selection, Import& import) {
  selection.selects_held_out = true;
  for (int64_t i = 0; i < selection.size() && import.bad_records > 0; ++i) {
    import.held_out_bad_records += store.record(selection(i)).take_is_bad() ? 1 : 0;
  }
}

Selection split_records(const ScanInput& files, const Store& store, const Features::Spec& features,
                        Import& import) {
  if (files.options.split_column().empty()) {
    return training_selection(import.records, files.options, files.context.seed);
  }
  return split_by_column(files.sources, store, features, files.options, files.context, import);
}

}  // namespace

Import import_and_fit(const SourceList& sources, const DataOptions& stated, const ModelNeeds& needs,
                      const PrepareContext& context) {
  const DataOptions options =
      sources.listed_image_paths.empty() ? stated : with_paths_as_keys(stated);
  const SchemaInferenceInput input = schema_inference_input(sources, options, needs);
  ScanInput files{.sources = sources, .options = options, .context = context};
  set_label_columns(mapped(input.labels, &TaskOptions::label), files.reading);
  files.reading.training_header = input.file_info.columns;

  Layout layout = infer_schema(input, scan_sample(files, sample_layout(input)).stats).layout();
  // The caller may keep the last scan, so that fitting the features again reuses its store.
  LastScan own_scan;
  LastScan& last = context.last_scan ? *context.last_scan : own_scan;
  for (int pass = 0; pass < max_import_passes; ++pass) {
    const bool is_cached = !last.store.empty() && last.layout == layout &&
                           Store::open(context.cache_folder, last.store) != nullptr;
    std::optional<StoreWriter> writer;
    ScanResult fresh;
    if (!is_cached) fresh = scan_files(files, layout, writer.emplace(context.cache_folder));
    InferredSchema inferred = infer_schema(input, (is_cached ? last.result : fresh).stats);
    if (std::exchange(layout, inferred.layout()) != inferred.layout()) continue;
    if (writer) {
      last = {.key = last.key,  // Identifies the files and the options that they are read with.
              .layout = layout,
              .result = std::move(fresh),
              .store = writer->publish()};
    }

    const ScanResult& scan = last.result;
    Import import = import_of(scan, last.store, sources);
    const std::unique_ptr<Store> store = open_new_store(import, context);
    const Selection selection = split_records(files, *store, inferred.spec, import);
    check_weights(*store, layout, selection, files);
    count_held_out_bad_records(*store, selection, import);
    const TrainingRecords records{.stats = scan.stats, .store = *store, .selection = selection};
    FittedFeatures fitted = fit_features(input, std::move(inferred), records, context);
    if (const auto warning = random_split_warning(fitted.features.spec(), records)) {
      import.warnings.push_back(*warning);
    }
    import.features = fitted.features.to_json();
    import.suspected_label_copies = std::move(fitted.suspected_label_copies);
    std::ranges::move(fitted.warnings, std::back_inserter(import.warnings));
    return import;
  }
  refuse_key("data.train", "the roles of the columns depend on which records are skipped as bad",
             "state them in `data.task`, `data.numeric`, `data.categorical` and `data.ids`");
}

// Imports records for features that are already fitted. `use` is training, evaluation or
// prediction. With `grows`, the vocabularies also gain the new categories.
Import import_for_features(const SourceList& sources, const Features& features,
                           ReadOptions::Use use, const DataOptions& stated,
                           const PrepareContext& context, bool grows) {
  Features::Spec spec = features.spec();
  const bool takes_images =
      std::ranges::count(spec.inputs, Feature::Type::image, &Feature::type) > 0;
  const DataOptions options = takes_images ? with_paths_as_keys(stated) : stated;
  ScanInput files{.sources = sources, .options = options, .context = context};
  files.reading.training_header = spec.header;
  const std::vector<std::string>& names = options.columns.empty() ? spec.header : options.columns;
  const std::vector<std::string> labels = label_columns(spec, options);
  for (size_t i = 0; i < labels.size(); ++i) spec.labels[i].column.name = labels[i];
  set_label_columns(labels, files.reading);
  files.reading.for_prediction = use == ReadOptions::Use::predict;
  files.reading.reads_image_paths = takes_images;
  const auto resolve = [&](const std::string& name) { return resolve_column(name, names); };
  // `columns_with_stated_role` tells the reader which columns the job names. The reader never takes
  // one of them for a list of image paths, and reads it even from a folder's name (`name=value/`).
  files.reading.columns_with_stated_role = mapped(files.reading.columns_with_stated_role, resolve);
  for (const Feature& feature : spec.inputs) {
    // A feature is unused if `--layer` asks for the output of a layer that does not depend on it.
    if (feature.type != Feature::Type::image && !feature.is_unused_by_output)
      files.reading.columns_with_stated_role.push_back(feature.column.name);
  }
  set_date_formats(options, names, spec);
  const std::vector<std::string> keys = mapped(options.key, resolve);
  // A key column may come from a folder's name, so the keys are added too. With images they are
  // not, since a key may be the very column of paths that the reader has to detect.
  if (!takes_images)
    std::ranges::copy(keys, std::back_inserter(files.reading.columns_with_stated_role));
  const auto make_layout = [&] {
    const Layout plain = layout_for(spec, use, keys);
    return grows ? keeping_categories(plain) : plain;
  };
  Layout layout = make_layout();

  std::optional<StoreWriter> writer(context.cache_folder);
  ScanResult scan = scan_files(files, layout, *writer);
  if (follow_date_orders(layout, scan.stats, spec)) {
    layout = make_layout();
    scan = scan_files(files, layout, writer.emplace(context.cache_folder));
  }
  std::vector<Diagnostic> warnings;
  check_columns_were_seen(sources, layout, scan.stats, warnings);
  Import import = import_of(scan, writer->publish(), sources);
  const std::unique_ptr<Store> store = open_new_store(import, context);
  const Selection selection = use == ReadOptions::Use::train
                                  ? split_records(files, *store, spec, import)
                                  : Selection{.total = import.records};
  check_weights(*store, layout, selection, files);
  count_held_out_bad_records(*store, selection, import);
  std::ranges::move(warnings, std::back_inserter(import.warnings));
  if (grows) {
    Features::Spec grown = features.spec();
    grow_vocabularies(scan.stats.columns, compute_feature_stats(spec, *store, selection, context),
                      options, grown);
    import.features = Features(std::move(grown)).to_json();
  }
  return import;
}

// The header, and statistics (a profile) of every column in a sample of the records.
ColumnSample sample_columns(const SourceList& sources, const Features::Spec& features,
                            const DataOptions& options, const PrepareContext& context) {
  ScanInput files{.sources = sources, .options = options, .context = context};
  files.reading.training_header = features.header;
  set_label_columns(label_columns(features, options), files.reading);
  return {.header = first_file_info(sources, files.reading).second.columns,
          .stats = scan_sample(files, {.profiles_all_columns = true}).stats};
}

Selection training_selection(int64_t records, const DataOptions& options, uint64_t seed) {
  const std::optional<double> fraction = options.validation_fraction;
  return {.total = records,
          .held_out = fraction ? held_out_count(records, *fraction) : 0,
          .seed = seed};
}

}  // namespace edl
