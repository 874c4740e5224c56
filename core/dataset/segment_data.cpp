// Imports a segment (a set of training files that are trained on together) into the data cache. A
// segment names its files by escaped paths relative to `root_`, the folder of `data.train`. With
// `data.follow`, training watches that folder for new files.
#include "core/dataset/segment_data.h"

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/dataset/cached_import.h"
#include "core/dataset/groups.h"
#include "core/formats/encoding.h"
#include "core/formats/paths.h"

namespace edl {

SegmentNames::SegmentNames(const DataOptions& options) : root_(options.train.at(0)) {
  const size_t glob = root_.find_first_of("*?[");
  // With `follow`, a path without a glob is taken to be a folder without checking. An empty folder
  // does not exist in S3, so a check would give another `root_` before the first file arrives.
  if (!root_.ends_with('/') && (options.follow ? glob == std::string::npos : is_folder(root_))) {
    root_ += '/';
  } else {
    root_.resize(root_.rfind('/', glob) + 1);
  }
}

std::string SegmentNames::name_of(const std::string& path) const {
  std::string name = path;
  if (path.starts_with(root_)) name = path.substr(path.find_first_not_of('/', root_.size()));
  return is_utf8(name) ? absl::Utf8SafeCEscape(name) : absl::CEscape(name);
}

std::string SegmentNames::path_of(const std::string& name) const {
  std::string path;
  absl::CUnescape(name, &path);
  const bool is_whole_path = path.starts_with('/') || path.find("://") != std::string::npos;
  return is_whole_path ? path : root_ + path;
}

std::vector<std::string> SegmentNames::paths_of(const Segment& segment) const {
  return mapped(segment.files, [this](const SegmentFile& file) { return path_of(file.name); });
}

void import_segment(Segment& segment, const Features& features, const DataOptions& options,
                    const PrepareContext& context) {
  const DataOptions unsplit = without_split(options);  // Holds out no records for validation.
  const SourceList sources =
      list_sources(SegmentNames(options).paths_of(segment), "data.train", unsplit);
  // Both calls store the records in the cache. `cached_import_for` also looks for an earlier import
  // of the same files, which is needless with `follow`, as each file is imported only once.
  constexpr ReadOptions::Use use = ReadOptions::Use::train;
  const Import import = options.follow
                            ? import_for_features(sources, features, use, unsplit, context)
                            : cached_import_for(sources, features, use, unsplit, context);
  for (const Diagnostic& warning : import.warnings) {
    if (context.warn) context.warn(warning);
  }
  segment.records = import.records;
  segment.fingerprint = import.store_name;  // The imported records' name in the cache.
  if (!options.follow || options.group.empty()) return;
  // Also caches each record's value in the column `data.group`, for per-group metrics.
  segment.groups = import_groups(sources, features, unsplit, context).store_name;
}

// Describes an imported segment. The locator tells any process where to find its records.
PreparedData segment_data(const Segment& segment, const DataOptions& options,
                          const std::string& cache_folder) {
  const Locator locator{.selection = {.total = segment.records},
                        .cache_folder = cache_folder,
                        .store = segment.fingerprint,
                        .paths = SegmentNames(options).paths_of(segment),
                        .group_list = segment.groups};
  return {.records = segment.records,
          .fingerprint = segment.fingerprint,
          .summary = fmt::format("{}, {}", counted(std::ssize(segment.files), "file"),
                                 counted(segment.records, "record")),
          .locator = locator.to_text()};
}

}  // namespace edl
