// Imports data files into a store (a file of parsed records), unless the cache has one for these
// files and options. A note is a small cache entry that describes an import and names its store.
// A split list is a cached list of record numbers, with those held out for validation last.
#include "core/dataset/cached_import.h"

#include <optional>

#include <fmt/core.h>
#include <sys/stat.h>

#include "core/base/hash.h"
#include "core/base/text.h"
#include "core/dataset/groups.h"
#include "core/dataset/notes.pb.h"
#include "core/dataset/slices.h"
#include "core/import/scan.h"
#include "core/store/store.h"

namespace edl {
namespace {

std::string note_of_import(const Import& import) {
  notes::Import note;
  note.set_store(import.store_name);
  note.set_records(import.records);
  note.set_bad_records(import.bad_records);
  note.set_held_bad_records(import.held_out_bad_records);
  note.set_description(import.description);
  note.set_held(import.held_out);
  note.set_split_list(import.split_list);
  note.set_split_rule(import.split_rule);
  note.set_features(import.features);
  note.mutable_suspects()->Add(import.suspected_label_copies.begin(),
                               import.suspected_label_copies.end());
  for (const Diagnostic& warning : import.warnings) {
    notes::Diagnostic& noted = *note.add_warnings();
    noted.set_code(warning.code);
    noted.set_message(warning.message);
    noted.set_hint(warning.hint);
    noted.set_key(warning.key);
    if (!warning.place) continue;
    noted.set_file(warning.place->file);
    noted.set_line(warning.place->line);
    noted.set_source(warning.place->source);
  }
  return note.SerializeAsString();
}

Import import_of_note(const notes::Import& note) {
  Import import{.store_name = note.store(),
                .records = note.records(),
                .bad_records = note.bad_records(),
                .held_out_bad_records = note.held_bad_records(),
                .description = note.description(),
                .held_out = note.held(),
                .split_list = note.split_list(),
                .split_rule = note.split_rule(),
                .features = note.features(),
                .suspected_label_copies = {note.suspects().begin(), note.suspects().end()}};
  for (const notes::Diagnostic& noted : note.warnings()) {
    import.warnings.push_back({.code = noted.code(),
                               .message = noted.message(),
                               .hint = noted.hint(),
                               .key = noted.key()});
    if (noted.file().empty()) continue;
    import.warnings.back().place =
        Place{.file = noted.file(), .line = noted.line(), .source = noted.source()};
  }
  return import;
}

/// The cache key of an import. Options that do not change the stored records are reset first, and
/// `purpose` holds whatever else the import depends on.
std::string import_key(const SourceList& sources, DataOptions options, std::string_view purpose) {
  options.train = options.validation = options.predict = options.image.augment = {};
  options.transform.clear();
  options.group.clear();
  options.class_weight.reset();
  for (TaskOptions& task : options.tasks) {
    task = {.name = task.name,
            .label = task.label,
            .type = task.type,
            .label_map = task.label_map,
            .positive_label = task.positive_label,
            .separator = task.separator};
  }
  options.shuffle = true;
  options.settle_seconds.reset();  // How long a new file must stay unchanged before it is read.
  config::Keys keys;
  declare(keys, options);
  Hasher hasher;
  hasher.add_text(build_identity());
  hasher.add_text(sources.signature);
  hasher.add_text(config::to_toml(keys.write()));
  hasher.add_text(purpose);
  return hasher.hex();
}

/// The seed that chooses the held-out records, or 0 if none are held out.
uint64_t seed_of_split(const DataOptions& options, const PrepareContext& context) {
  return options.holds_out() ? context.seed : 0;
}

/// The `purpose` for `import_key` of an import whose features are already fitted.
std::string fitted_purpose(std::string_view features, ReadOptions::Use use, uint64_t seed) {
  return fmt::format("{} {} {}", static_cast<int>(use), use == ReadOptions::Use::train ? seed : 0,
                     features);
}

/// The `purpose` for `import_key` of an import that fits the features.
std::string fitting_purpose(const ModelNeeds& needs, uint64_t seed) {
  std::string inputs;
  for (const std::string& column : needs.query_columns) inputs += "\nquery " + column;
  for (const std::string& column : needs.item_columns) inputs += "\nitem " + column;
  for (const NamedInput& input : needs.onnx_inputs) {
    inputs += fmt::format("\n{}\n{} {} {}", input.name, static_cast<int>(input.kind),
                          input.width.value_or(-1), input.takes_image);
    for (const std::string& column : input.columns) inputs += '\t' + column;
  }
  for (const std::string& column : needs.histories) inputs += "\nhistory " + column;
  for (const std::string& column : needs.history_targets) inputs += "\ntarget " + column;
  if (needs.has_checkpoint_classes) inputs += "\nknown classes";
  return fmt::format("fit {} {} {} {} {} {} {} {}{}", needs.takes_ids, needs.takes_hashes,
                     needs.takes_bins, shape_text(needs.image_shape),
                     needs.fixed_class_count.value_or(-1), needs.id_count.value_or(-1),
                     needs.id_limit.value_or(-1), seed, inputs);
}

std::optional<Import> find_import(const std::string& folder, const std::string& key) {
  const std::optional<std::string> text = read_cache_note(folder, key);
  notes::Import note;
  if (!text || !note.ParseFromString(*text) || !Store::open(folder, note.store())) {
    return std::nullopt;
  }
  if (!note.split_list().empty() && !Store::open(folder, note.split_list())) return std::nullopt;
  return import_of_note(note);
}

/// An import that also fits features: from the cache, or else made by `run` and cached.
template <typename Run>
Import cached_fitting(const SourceList& sources, const DataOptions& options,
                      const PrepareContext& context, std::string_view purpose, const Run& run) {
  const std::string& folder = context.cache_folder;
  const std::string key = import_key(sources, options, purpose);
  if (std::optional<Import> found = find_import(folder, key)) return std::move(*found);

  Import import = run();
  const std::string note = note_of_import(import);
  write_cache_note(folder, key, note);
  // A resumed run looks the import up by its fitted features, so it is cached under that key too.
  const std::string fitted =
      fitted_purpose(import.features, ReadOptions::Use::train, seed_of_split(options, context));
  write_cache_note(folder, import_key(sources, options, fitted), note);
  return import;
}

}  // namespace

// Identifies this build of edl, so that no other build reuses its imports.
std::string build_identity() {
  struct stat status{};
  ::stat("/proc/self/exe", &status);
  return fmt::format("{} {}.{}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

DataOptions without_split(DataOptions options) {
  options.validation_fraction.reset();
  options.validation_time = options.validation_group = "";
  return options;
}

Import cached_import_and_fit(const SourceList& sources, const DataOptions& options,
                             const ModelNeeds& needs, const PrepareContext& context) {
  // A scan is the pass over the files that gathers column statistics and stores the records. The
  // latest one is kept for reuse, unless the files or the reading options differ.
  if (LastScan* const last = context.last_scan.get()) {
    DataOptions read_with = options;
    read_with.validation_fraction.reset();  // The records are split after the scan.
    // The task and the image size affect a scan only through the layout of its stored columns,
    // which `import_and_fit` compares before it reuses a scan.
    read_with.task.clear();
    read_with.image.size.clear();
    const std::string key = import_key(sources, std::move(read_with), "scan");
    if (last->key != key) *last = {.key = key};
  }
  return cached_fitting(sources, options, context,
                        fitting_purpose(needs, seed_of_split(options, context)),
                        [&] { return import_and_fit(sources, options, needs, context); });
}

// Also grows the vocabularies of `features` by the records' new categories.
Import cached_import_and_grow(const SourceList& sources, const Features& features,
                              const DataOptions& options, const PrepareContext& context) {
  constexpr ReadOptions::Use use = ReadOptions::Use::train;
  return cached_fitting(
      sources, options, context,
      "grow " + fitted_purpose(features.to_json(), use, seed_of_split(options, context)), [&] {
        return import_for_features(sources, features, use, options, context, /*grows=*/true);
      });
}

Import cached_import_for(const SourceList& sources, const Features& features, ReadOptions::Use use,
                         const DataOptions& options, const PrepareContext& context) {
  const std::string key = import_key(
      sources, options, fitted_purpose(features.to_json(), use, seed_of_split(options, context)));
  if (std::optional<Import> found = find_import(context.cache_folder, key))
    return std::move(*found);
  Import import = import_for_features(sources, features, use, options, context);
  write_cache_note(context.cache_folder, key, note_of_import(import));
  return import;
}

// Stores each record's group: its value in the column `data.group`, by which metrics group records.
Import cached_import_of_groups(const SourceList& sources, const Features& features,
                               const DataOptions& options, const PrepareContext& context) {
  std::string purpose = "group " + options.group;
  for (const std::string& column : features.spec().header) purpose += '\t' + column;
  const std::string key = import_key(sources, options, purpose);
  if (std::optional<Import> found = find_import(context.cache_folder, key))
    return std::move(*found);
  Import groups = import_groups(sources, features, options, context);
  write_cache_note(context.cache_folder, key, note_of_import(groups));
  return groups;
}

// Recreates what `locator` names in the cache: the store, and the lists of the validation split, of
// the records' groups, and of the slices (the records by column value) for `edl evaluate --by`.
void import_again(const Locator& locator, const Features& features, ReadOptions::Use use,
                  const DataOptions& options, PrepareContext context) {
  // Held-out records lie in the same store as the training records.
  if (locator.selection.held_out > 0) use = ReadOptions::Use::train;
  context.seed = locator.selection.seed;
  const SourceList sources = list_sources(locator.paths, /*key=*/"", options);
  const Import import =
      cached_import_for(sources, features, use,
                        locator.selection.held_out > 0 ? options : without_split(options), context);
  Locator here = locator;
  here.cache_folder = context.cache_folder;
  // Cached files with equal names have equal contents. `here.open()` succeeds if the cache already
  // has every list.
  if (import.store_name == locator.store && import.split_list == locator.split_list &&
      (here.group_list.empty() ||
       cached_import_of_groups(sources, features, options, context).store_name ==
           here.group_list) &&
      (here.slice_list.empty() || here.open() ||
       slice_records(here, features, options, context).list == here.slice_list)) {
    return;
  }
  throw UserError({.code = "invalid_data",
                   .message = fmt::format("the data in {} differs from what the job began with",
                                          listed(locator.paths)),
                   .hint = "every host needs the same files, unchanged while the job runs"});
}

}  // namespace edl
