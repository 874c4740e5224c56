// Expands a job's data paths (files, folders, globs, pipes and S3 URLs) into a list of data files,
// called sources, and computes a signature: a hash that changes when one of the files does. A
// "table" here is a file of records, such as CSV or Parquet, as opposed to an image.
#include "core/import/sources.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <set>

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/hash.h"
#include "core/base/text.h"
#include "core/formats/image_codec.h"
#include "core/formats/image_paths.h"
#include "core/formats/partitions.h"
#include "core/formats/paths.h"
#include "core/formats/pipes.h"
#include "core/s3/listings.h"

namespace edl {
namespace {

/// A file can change twice within one tick of its timestamp, so small files' content is hashed too.
constexpr int64_t max_hashed_source_bytes = 1 << 20;
/// An S3 object's time is in whole seconds, so its ETag is hashed too. Each ETag takes a request,
/// so only this many are asked for.
constexpr int64_t max_hashed_etags = 16;
/// How many strays (files that are skipped as not being data) a warning lists by name.
constexpr size_t max_named_strays = 5;

std::string last_name(std::string_view path) {
  while (path.ends_with('/') || path.ends_with("/.")) path.remove_suffix(1);
  return std::string(path.substr(path.rfind('/') + 1));
}

std::string folder_above(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

bool matches_any(const std::string& name, std::initializer_list<const char*> patterns) {
  return std::ranges::any_of(patterns, [&](const char* glob) { return matches_glob(glob, name); });
}

bool has_image_name(const std::string& path) {
  const std::string name = normalized_file_name(path);
  return !name.starts_with('.') && has_image_ending(name);
}

/// Whether a file is a marker or metadata that Spark, Dask or a dataset library writes beside data.
bool is_tool_metadata(const std::string& path) {
  const std::string name = normalized_file_name(path);
  return matches_any(name, {"_success", "_committed_*", "_started_*", ".*.crc", "*_$folder$",
                            "_metadata", "_common_metadata"}) ||
         (matches_any(name, {"dataset_info.json", "features.json", "*.labels.txt", "*.image.json",
                             "metadata.json", "state.json", "license"}) &&
          path_exists(folder_above(path) + "dataset_info.json"));
}

/// Whether a relative path leads through a folder such as `_temporary`, which Spark would not read.
bool is_in_underscore_folder(const std::string& file) {
  for (const std::filesystem::path& part : std::filesystem::path(file).parent_path()) {
    if (part.native().starts_with('_') && part.native().find('=') == std::string::npos) return true;
  }
  return false;
}

/// Spark and Hadoop keep the output of unfinished attempts in `_temporary`.
bool is_unfinished(const std::string& path) {
  return (path + '/').find("/_temporary/") != std::string::npos;
}

/// Whether a file is one that tools and publishers leave beside data, such as a README.
bool is_side_file(const std::string& path) {
  return has_image_name(path) ||
         matches_any(normalized_file_name(path),
                     {".*",       "_*",         "~$*",         "readme*",     "licen[cs]e*",
                      "copy*ing", "copyright",  "thumbs.db",   "desktop.ini", "*.md",
                      "*.html",   "*.pdf",      "*.toml",      "*.names",     "*.crc",
                      "*.meta",   "*.meta.txt", "*_names.txt", "*.py",        "*.ipynb"});
}

/// The possible names of the label file that goes with the array file `name`, such as
/// `train-labels-idx1-ubyte` or `y_train.npy`.
std::vector<std::string> label_names(const std::string& name) {
  using Swap = std::pair<std::string_view, std::string_view>;
  constexpr std::array<Swap, 8> swaps = {{{"images", "labels"},
                                          {"Images", "Labels"},
                                          {"image", "label"},
                                          {"features", "labels"},
                                          {"data", "labels"},
                                          {"x", "y"},
                                          {"X", "y"},
                                          {"X", "Y"}}};
  const auto is_letter = [&](size_t at) {
    return at < name.size() && std::isalpha(static_cast<unsigned char>(name[at])) != 0;
  };
  std::vector<std::string> names;
  for (const auto& [from, to] : swaps) {
    size_t at = name.find(from);
    while (at != std::string::npos && from.size() == 1 &&
           (is_letter(at - 1) || is_letter(at + 1))) {
      at = name.find(from, at + 1);
    }
    if (at == std::string::npos) continue;
    std::string swapped = std::string(name).replace(at, from.size(), to);
    names.push_back(swapped);
    const size_t idx = swapped.rfind("idx");
    if (idx == std::string::npos || idx + 3 >= swapped.size()) continue;
    swapped[idx + 3] = '1';  // MNIST's names give the rank: `idx3` for images, `idx1` for labels.
    names.push_back(swapped);
  }
  return names;
}

std::string find_label_file(const std::string& path) {
  const std::string file_name = normalized_file_name(path);
  if (matches_any(file_name, {"*.csv", "*.tsv", "*.txt", "*.json*", "*.tfrecord*"}) ||
      !matches_any(file_name, {"*.npy", "*idx*", "*ubyte*", "*images*"})) {
    return "";
  }
  for (const std::string& name : label_names(last_name(path).substr(0, file_name.size()))) {
    for (const char* ending : {"", ".gz", ".zst"}) {
      const std::string candidate = folder_above(path) + name + ending;
      if (path_exists(candidate)) return candidate;
    }
  }
  return "";
}

class SourceLister {
 public:
  /// `key` is the job key that gave the paths, such as `data.train`.
  SourceLister(const std::string& key, const DataOptions& options)
      : list_{.key = key}, reading_(reader_options(options)) {}

  void add(const std::string& pattern) {
    if (is_pipe(pattern)) {
      expect_pipe_copy(pattern);  // A pipe is read from a copy, made earlier in a temporary file.
      list_.files.push_back({.path = pattern});
      return;
    }
    const size_t before = list_.files.size();
    const std::vector<std::string> matches = expand_glob(pattern);
    if (matches.empty()) refuse_missing(pattern);
    add_matches(pattern, matches);
    if (list_.files.size() == before) {
      refuse(fmt::format("there is no data file in {}", backticked(pattern)),
             "name a file, or a folder that holds tables or folders of images");
    }
  }

  void add_matches(const std::string& pattern, const std::vector<std::string>& matches) {
    const bool has_folders = std::ranges::any_of(matches, is_folder);
    // A match inside a matched folder is left to that folder, so that it is read only once.
    for (const std::string& path : outermost_paths(matches)) {
      if (path != pattern && is_tool_metadata(path)) continue;
      if ((is_unfinished(path) && !is_unfinished(pattern)) ||
          (has_folders && is_side_file(path) && !is_folder(path))) {
        strays_.push_back(last_name(path));
      } else if (is_folder(path)) {
        add_folder(path);
      } else {
        add_file(path, last_name(folder_above(path)));
      }
    }
  }

  /// Removes from the list the files that hold another file's labels, and returns the list.
  const std::vector<Source>& drop_label_files() {
    std::set<std::string> label_files;
    for (const Source& source : list_.files) label_files.insert(source.label_path);
    std::erase_if(list_.files, [&](const Source& file) { return label_files.contains(file.path); });
    return list_.files;
  }

  SourceList finish() {
    drop_label_files();
    if (!strays_.empty()) {
      const size_t named = std::min(strays_.size(), max_named_strays);
      warn(fmt::format(
               "skipped {} among the data: {}{}", counted(std::ssize(strays_), "stray file"),
               listed(std::span(strays_).first(named)), named < strays_.size() ? " and more" : ""),
           "to read one, name it by its own path");
    }
    find_partitions(list_.files);  // Hive's `COLUMN=VALUE` folders.
    for (const Source& source : list_.files) {
      // `compute_signature`, below, reports a file that cannot be read.
      if (source.is_image || (!is_file_or_s3_object(source.path) && !open_pipe_copy(source.path)))
        continue;
      // A table may have a column of paths to images, which the signature must cover too.
      std::ranges::move(images_named_by(source, reading_),
                        std::back_inserter(list_.listed_image_paths));
      // Reading an S3 object takes requests, so if the first table has no image paths, assume that
      // the other tables have none either.
      if (is_s3(source.path) && list_.listed_image_paths.empty()) break;
    }
    compute_signature();
    return std::move(list_);
  }

 private:
  void add_file(const std::string& path, std::string class_name) {
    const bool is_image = has_image_name(path);
    list_.files.push_back({.path = path,
                           .label_path = is_image ? "" : find_label_file(path),
                           .class_name = std::move(class_name),
                           .is_image = is_image});
  }

  void add_folder(const std::string& folder) {
    if (is_folder(folder + "/_delta_log") || is_folder(folder + "/.hoodie")) {
      refuse(backticked(folder) + " is a Delta or Hudi table, whose files may hold deleted records",
             "export the table's present version as Parquet");
    }
    std::vector<std::string> files = files_below(folder);
    std::erase_if(files,
                  [&](const std::string& file) { return is_tool_metadata(folder + '/' + file); });
    const auto images = std::ranges::count_if(files, has_image_name);
    const auto tables = std::ssize(files) - std::ranges::count_if(files, is_side_file);
    const size_t before = list_.files.size();
    if (reading_.format == "images" || (images > 0 && images >= tables)) {
      add_images(folder, files);
    } else {
      add_tables(folder, files);
    }
    check_not_train_and_test(folder, std::span(list_.files).subspan(before));
  }

  void add_tables(const std::string& folder, const std::vector<std::string>& files) {
    for (const std::string& file : files) {
      if (is_side_file(file) || is_in_underscore_folder(file)) {
        strays_.push_back(file);
      } else {
        add_file(fmt::format("{}/{}", folder, file), "");
      }
    }
  }

  /// An image's class is the subfolder of `folder` that holds it, or else `folder` itself.
  void add_images(const std::string& folder, const std::vector<std::string>& files) {
    const bool has_classes = std::ranges::any_of(files, [](const std::string& file) {
      return has_image_name(file) && file.find('/') != std::string::npos;
    });
    for (const std::string& file : files) {
      const size_t slash = file.find('/');
      if (!has_image_name(file) || file.starts_with("__MACOSX") ||
          (has_classes && slash == std::string::npos)) {
        strays_.push_back(file);
      } else {
        add_file(fmt::format("{}/{}", folder, file),
                 has_classes ? file.substr(0, slash) : last_name(folder));
      }
    }
  }

  void check_not_train_and_test(const std::string& folder, std::span<const Source> sources) {
    const auto any_named = [&](std::initializer_list<const char*> patterns) {
      return std::ranges::any_of(sources, [&](const Source& source) {
        const std::string file = source.path.substr(folder.size() + 1);
        return matches_any(lowercase(file.substr(0, file.find('/'))), patterns);
      });
    };
    if (!any_named({"train*[._-]*", "*[._-]train*", "train", "data_batch*"}) ||
        !any_named({"test*[._-]*", "*[._-]test*", "test", "val", "valid", "validation",
                    "*[._-]eval", "t10k*"})) {
      return;
    }
    const std::string finding = backticked(folder) + " seems to hold both training and test data";
    const std::string hint = "name one of them, by its own file, folder or glob";
    if (list_.key == "data.train" || list_.key == "data.validation") {
      refuse(finding, fmt::format("{}; {} reads them all", hint, backticked(folder + "/*")));
    }
    warn(finding + ", and all of it is read", hint);
  }

  /// Sets the list's sizes, and the signature that changes when one of its files does.
  void compute_signature() {
    Hasher hasher;
    for (const Source& source : list_.files) {
      list_.bytes += hash_file(source.path, hasher);
      if (!source.label_path.empty()) hash_file(source.label_path, hasher);
      hasher.add_text(source.class_name);
    }
    for (const std::string& image : list_.listed_image_paths) {
      // An unreadable image is reported later, on import, with the line of the table that names it.
      if (!is_file_or_s3_object(image) || (!is_s3(image) && ::access(image.c_str(), R_OK) != 0))
        continue;
      list_.image_bytes += hash_file(image, hasher);
    }
    list_.signature = hasher.hex();
  }

  /// Returns the file's size.
  int64_t hash_file(const std::string& path, Hasher& hasher) {
    if (const std::unique_ptr<InputFile> copy = open_pipe_copy(path)) {
      hasher.add_text(path + ' ' + hash_of_pipe(path));
      return copy->size();
    }
    if (is_s3(path)) return hash_s3_object(path, hasher);
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0) refuse_missing(path);
    if (!S_ISREG(status.st_mode)) {
      refuse(fmt::format("{} is not a plain file", backticked(path)),
             "name a file; a pipe is read only when its own path is given");
    }
    hasher.add_text(fmt::format("{} {} {} {}.{} {}.{}", path, status.st_ino, status.st_size,
                                status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                                status.st_ctim.tv_sec, status.st_ctim.tv_nsec));
    if (list_.bytes + list_.image_bytes + status.st_size <= max_hashed_source_bytes) {
      // The bytes are hashed without being decompressed.
      hasher.add_text(Input::open_as_stored(path).peek(max_hashed_source_bytes));
    }
    return status.st_size;
  }

  int64_t hash_s3_object(const std::string& url, Hasher& hasher) {
    const std::optional<ObjectInfo> object = look_up_object(url);
    if (!object) refuse_missing(url);
    hasher.add_text(fmt::format("{} {} {}", url, object->bytes, object->modified));
    if (hashed_s3_objects_++ < max_hashed_etags) hasher.add_text(object_etag(url));
    return object->bytes;
  }

  [[noreturn]] void refuse_missing(const std::string& pattern) const {
    const std::string folder = folder_above(pattern);
    std::string hint = "a path in a job file is relative to that file";
    if (is_s3(pattern)) {
      expect_bucket(pattern);
      hint = "a key is written as it is, with no `%` escapes";
    } else if (pattern.find("://") != std::string::npos) {
      hint = "download it first: edl reads local files and `s3://` URLs";
    }
    if (is_folder(folder)) {
      const std::string near = suggestion(last_name(pattern), names_in_folder(folder));
      if (near.starts_with("did")) hint = near;  // "did you mean ...?", and not a list of names.
    }
    const bool is_glob = pattern.find_first_of("*?") != std::string::npos;
    refuse(is_glob ? fmt::format("no file matches `{}`", printable(pattern))
                   : fmt::format("the data file `{}` does not exist", printable(pattern)),
           hint);
  }

  [[noreturn]] void refuse(std::string message, std::string hint) const {
    throw UserError({.code = "invalid_data",
                     .message = std::move(message),
                     .hint = std::move(hint),
                     .key = list_.key});
  }

  void warn(std::string message, std::string hint) {
    list_.warnings.push_back(
        {.code = "invalid_data", .message = std::move(message), .hint = std::move(hint)});
  }

  S3ListingCache listings_;  // Caches S3's answers on this thread for as long as it lives.
  SourceList list_;
  ReaderOptions reading_;
  std::vector<std::string> strays_;  // Files that were skipped as not being data.
  int64_t hashed_s3_objects_ = 0;
};

}  // namespace

SourceList list_sources(const std::vector<std::string>& paths, const std::string& key,
                        const DataOptions& options) {
  SourceLister lister(key, options);
  for (const std::string& path : paths) lister.add(path);
  return lister.finish();
}

// Like `list_sources`, but computes no signature, and lets a path match nothing.
std::vector<Source> find_sources(const std::vector<std::string>& paths, const std::string& key,
                                 const DataOptions& options) {
  SourceLister lister(key, options);
  for (const std::string& path : paths) lister.add_matches(path, expand_glob(path));
  return lister.drop_label_files();
}

ReaderOptions reader_options(const DataOptions& options) {
  ReaderOptions reading{.format = options.format,
                        .text = options.text,
                        .columns = options.columns,
                        .reads_image_paths = true,
                        .image_column = options.image.column,
                        .columns_with_stated_role = {options.label, options.weight}};
  // A column whose use the job states is never guessed to hold image paths.
  std::vector<std::string>& stated = reading.columns_with_stated_role;
  for (const auto* names : {&options.numeric, &options.categorical, &options.ids, &options.datetime,
                            &options.text_columns, &options.ignore}) {
    stated.insert(stated.end(), names->begin(), names->end());
  }
  for (const FeatureOptions& feature : options.features) {
    std::ranges::copy(feature.column_patterns(), std::back_inserter(stated));
  }
  for (const TaskOptions& task : options.tasks)
    stated.push_back(task.label.empty() ? task.name : task.label);
  std::erase(stated, "");
  return reading;
}

}  // namespace edl
