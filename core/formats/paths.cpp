// Lists folders and expands globs, on the disk or in S3.
#include "core/formats/paths.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <unordered_set>
#include <utility>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/formats/values.h"
#include "core/s3/listings.h"

namespace edl {
namespace {

std::vector<std::string> names_on_disk(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename().string());
  }
  if (error) {
    throw UserError(
        {.code = "invalid_data",
         .message = fmt::format("cannot list {}: {}", backticked(folder), error.message()),
         .hint = "check that you may read the folder"});
  }
  return names;
}

/// Calls `visit(relative path, is a folder)` for everything below `root + relative`, except hidden
/// folders. A folder that several symbolic links lead to is entered once.
template <typename Visit>
void walk_folder(const std::string& root, const std::string& relative,
                 std::set<std::string>& entered, const Visit& visit) {
  std::error_code error;
  if (is_s3(root)) {
    prefetch_s3_listing(root);
  } else if (!entered.insert(std::filesystem::canonical(root + relative, error).string()).second) {
    return;
  }
  for (const std::string& name : names_in_folder(root + relative)) {
    const std::string path = relative + name;
    const bool folder = is_folder(root + path);
    if (folder && name.starts_with('.')) continue;
    visit(path, folder);
    if (folder) walk_folder(root, path + "/", entered, visit);
  }
}

/// Adds the paths in `folder` that match `part`, one component of a glob pattern. `folder` is empty
/// or ends with a slash.
void match_glob_part(const std::string& folder, const std::string& part,
                     std::vector<std::string>& matches) {
  const std::string listed_folder = folder.empty() ? "./" : folder;
  if (path_exists(folder + part)) {
    matches.push_back(folder + part);
  } else if (part == "**" && is_folder(listed_folder)) {
    matches.push_back(folder + ".");
    std::set<std::string> entered;
    walk_folder(listed_folder, "", entered, [&](const std::string& path, bool is_inner_folder) {
      if (is_inner_folder) matches.push_back(folder + path);
    });
  } else if (part.find_first_of("*?[") != std::string::npos && is_folder(listed_folder)) {
    for (const std::string& name : names_in_folder(listed_folder)) {
      if (name.starts_with('.') && !part.starts_with('.')) continue;
      if (matches_glob(part, name)) matches.push_back(folder + name);
    }
  }
}

/// The folder in which matching starts. For an S3 URL it is the last folder before any wildcard,
/// since credentials may allow listing a prefix and nothing above it.
std::string fixed_start(const std::string& pattern) {
  if (!is_s3(pattern)) return "";
  const size_t slash = pattern.rfind('/', pattern.find_first_of("*?["));
  return pattern.substr(0, slash + 1);
}

}  // namespace

bool is_folder(const std::string& path) {
  if (is_s3(path)) return look_up_object(path).value_or(ObjectInfo()).is_folder;
  std::error_code error;
  return std::filesystem::is_directory(path, error);
}

bool is_file_or_s3_object(const std::string& path) {
  if (is_s3(path)) return !look_up_object(path).value_or(ObjectInfo{.is_folder = true}).is_folder;
  std::error_code error;
  return std::filesystem::is_regular_file(path, error);
}

bool path_exists(const std::string& path) {
  if (is_s3(path)) return look_up_object(path).has_value();
  std::error_code error;
  return std::filesystem::exists(path, error);
}

std::vector<std::string> names_in_folder(const std::string& folder) {
  std::vector<std::string> names = is_s3(folder) ? object_names(folder) : names_on_disk(folder);
  std::ranges::sort(names, natural_less);
  return names;
}

std::vector<std::string> files_below(const std::string& folder) {
  const S3ListingCache listings;  // Caches S3's answers while it exists.
  std::vector<std::string> files;
  std::set<std::string> entered;
  walk_folder(folder + "/", "", entered, [&](const std::string& path, bool is_inner_folder) {
    if (!is_inner_folder) files.push_back(path);
  });
  return files;
}

std::vector<std::string> expand_glob(const std::string& pattern) {
  const S3ListingCache listings;
  const std::string whole = is_s3(pattern) ? normal_url(pattern) : pattern;
  std::vector<std::string> matches = {fixed_start(whole)};
  for (const std::filesystem::path& part : std::filesystem::path(whole.substr(matches[0].size()))) {
    if (part.empty()) continue;
    for (const std::string& folder : std::exchange(matches, {})) {
      match_glob_part(folder.empty() || folder.ends_with('/') ? folder : folder + "/", part,
                      matches);
    }
  }
  return matches;
}

// `paths` without repeats, and without those that lie in a folder among them.
std::vector<std::string> outermost_paths(std::vector<std::string> paths) {
  // Links to folders are resolved, since `latest` often stands beside the folder that it leads to.
  // A link to a file is a file of its own, as when a class of images is balanced with links.
  std::map<std::string, std::string> real_folders;
  const auto real_folder = [&](const std::string& folder) -> const std::string& {
    std::string& real = real_folders[folder];
    std::error_code error;
    if (real.empty() && !is_s3(folder)) real = std::filesystem::canonical(folder + '.', error);
    if (real.empty()) real = folder;
    return real;
  };
  // Ending in a slash, a folder's key is a prefix of the keys of all that it holds.
  const auto key_of = [&](const std::string& path) {
    const size_t name = path.rfind('/') + 1;
    const std::string real = is_folder(path)
                                 ? real_folder(path + '/')
                                 : real_folder(path.substr(0, name)) + '/' + path.substr(name);
    return std::filesystem::path('/' + real + '/').lexically_normal().string();
  };
  const std::vector<std::string> keys = mapped(paths, key_of);
  const std::unordered_set<std::string_view> all(keys.begin(), keys.end());
  std::unordered_set<std::string_view> kept;
  std::vector<std::string> outermost;
  for (size_t i = 0; i < paths.size(); ++i) {
    const std::string_view key = keys[i];
    size_t slash = 0;
    while (!all.contains(key.substr(0, slash + 1))) slash = key.find('/', slash + 1);
    if (slash + 1 == key.size() && kept.insert(key).second)
      outermost.push_back(std::move(paths[i]));
  }
  return outermost;
}

}  // namespace edl
