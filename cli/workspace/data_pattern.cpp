// Finds the files that one data path of a job (a file, a folder or a glob) reads, and tells whether
// it would also read an output written to a given path. A `Start` is an existing folder, with the
// pattern's components that are left to match below it.
#include "cli/workspace/data_pattern.h"

#include <algorithm>
#include <filesystem>
#include <span>

#include "core/base/text.h"
#include "core/formats/paths.h"
#include "core/import/sources.h"
#include "core/s3/s3.h"

namespace edl {
namespace {

using PathParts = std::span<const std::string>;

std::vector<std::string> parts_of_path(const std::filesystem::path& path) {
  std::vector<std::string> parts;
  for (const std::filesystem::path& part : path) {
    if (!part.empty() && part != ".") parts.push_back(part);
  }
  return parts;
}

bool is_hidden_name(const std::string& name) { return name.starts_with('.'); }

/// Whether `pattern` matches the path whose components are `names`. With `read_in_folders`, a match
/// of a folder that contains the path counts too.
bool pattern_reaches(PathParts pattern, PathParts names, bool read_in_folders) {
  if (pattern.empty()) {
    return names.empty() || (read_in_folders && std::ranges::none_of(names, is_hidden_name));
  }
  if (names.empty()) return false;
  const bool visible = !is_hidden_name(names[0]) || is_hidden_name(pattern[0]);
  if (pattern[0] == "**") {
    return pattern_reaches(pattern.subspan(1), names, read_in_folders) ||
           (visible && pattern_reaches(pattern, names.subspan(1), read_in_folders));
  }
  return (pattern[0] == names[0] || (visible && matches_glob(pattern[0], names[0]))) &&
         pattern_reaches(pattern.subspan(1), names.subspan(1), read_in_folders);
}

}  // namespace

DataPattern::DataPattern(const std::string& pattern, const DataOptions& options) {
  if (is_s3(pattern)) {
    starts_.insert({.folder = std::string(s3_scheme),
                    .parts = parts_of_path(normal_url(pattern).substr(s3_scheme.size()))});
    return;
  }
  const std::vector<std::string> parts = parts_of_path(pattern);
  try {
    // Any component of the pattern may match a symbolic link, so each matched folder is a `Start`.
    std::filesystem::path prefix;
    for (auto part = parts.begin(); part != parts.end(); ++part) {
      files_ = expand_glob(prefix /= *part);
      for (const std::string& match : files_) add_start(match, {part + 1, parts.end()});
    }
    std::erase_if(files_, is_folder);
    const std::set<std::string> named(files_.begin(), files_.end());

    // `key` would name the job setting that gave the path, such as `data.train`.
    const SourceList list = list_sources({pattern}, /*key=*/"", options);
    const std::vector<Source>& sources = list.files;
    // A column of the data may hold the paths of images, which are read too.
    files_.insert(files_.end(), list.listed_image_paths.begin(), list.listed_image_paths.end());
    reads_images_ = std::ranges::all_of(sources, &Source::is_image);
    std::set<std::string> folders;
    for (const Source& source : sources) {
      // An array file, such as .npy, may have its labels in a second file.
      if (!source.label_path.empty()) files_.push_back(source.label_path);
      if (named.contains(source.path)) continue;
      files_.push_back(source.path);
      folders.insert(source.path.substr(0, source.path.rfind('/')));
    }
    for (const std::string& folder : folders) add_start(folder, {});
  } catch (const UserError&) {
    return;  // The code that reads the data reports it as missing or unreadable.
  }
}

void DataPattern::add_start(const std::string& folder, std::vector<std::string> parts) {
  if (!is_folder(folder)) return;
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(folder, error);
  if (!error) starts_.insert({.folder = real / "", .parts = std::move(parts)});
}

bool DataPattern::would_read(const std::string& path) const {
  // Reading a folder skips .toml and .html files. No output is read from a folder of images.
  const bool read_in_folders =
      !reads_images_ && !path.ends_with(".toml") && !path.ends_with(".html");
  return std::ranges::any_of(starts_, [&](const Start& start) {
    return path.starts_with(start.folder) &&
           pattern_reaches(start.parts, parts_of_path(path.substr(start.folder.size())),
                           read_in_folders);
  });
}

}  // namespace edl
