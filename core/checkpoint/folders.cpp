// Manages the folders inside a run's `checkpoints` folder. Each change is one rename, so that a
// process may die anywhere. A checkpoint is written in `staging-VERSION-GENERATION`, and renamed to
// `version-VERSION`. A folder that had that name becomes `version-VERSION.replaced`, and is read
// while the new one is missing. GENERATION is a number that changes whenever training restarts from
// a checkpoint, so saves from before and after a restart never share a staging folder.
#include "core/checkpoint/folders.h"

#include <charconv>
#include <set>

#include <fmt/core.h>

#include "core/checkpoint/format.h"

namespace edl {
namespace {

constexpr std::string_view version_prefix = "version-";
constexpr std::string_view staging_prefix = "staging-";
constexpr std::string_view removing_prefix = "removing-";
constexpr std::string_view replaced_suffix = ".replaced";

/// Parses a version. Only the spelling that `std::to_string` would give is accepted.
std::optional<int64_t> parse_version(std::string_view digits) {
  int64_t number = -1;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return number >= 0 && std::to_string(number) == digits ? std::optional(number) : std::nullopt;
}

std::string final_folder(const std::string& checkpoints, int64_t version) {
  return fmt::format("{}/{}{}", checkpoints, version_prefix, version);
}

struct StagingName {
  std::optional<int64_t> version;
  std::string generation;
};

StagingName parse_staging_name(std::string_view folder) {
  const size_t start = folder.rfind(staging_prefix);
  if (start == std::string_view::npos) return {};
  const std::string_view numbers = folder.substr(start + staging_prefix.size());
  const size_t dash = numbers.find('-');
  return {.version = parse_version(numbers.substr(0, dash)),
          .generation = std::string(numbers.substr(dash + 1))};
}

/// Returns the name that `folder` has while it is removed. Deletes any old folder of that name.
std::string prepare_removal_name(FileSystem& files, std::string folder) {
  folder.insert(folder.rfind('/') + 1, removing_prefix);
  files.remove(folder);
  return folder;
}

/// Tidies up the folder `name`, if an interrupted save or removal left it. Keeps the staging folder
/// `in_use`, and the later ones of its generation.
void remove_leftover(FileSystem& files, const std::string& checkpoints, const std::string& name,
                     const StagingName& in_use) {
  const std::string folder = path_in(checkpoints, name);
  if (name.starts_with(removing_prefix)) {
    files.remove(folder);
  } else if (name.starts_with(staging_prefix)) {
    const StagingName staging = parse_staging_name(name);
    const bool needed =
        staging.generation == in_use.generation && staging.version >= in_use.version;
    if (staging.version && !needed) files.remove(folder);
  } else if (const auto version = version_of_folder(name);
             version && name.ends_with(replaced_suffix)) {
    const std::string placed = final_folder(checkpoints, *version);
    if (files.exists(placed)) {
      const std::string being_removed = prepare_removal_name(files, folder);
      files.rename(folder, being_removed);
      files.remove(being_removed);
    } else {
      files.rename(folder, placed);
    }
  }
}

}  // namespace

std::optional<int64_t> version_of_folder(std::string_view folder) {
  std::string_view name = folder.substr(folder.rfind('/') + 1);
  if (!name.starts_with(version_prefix)) return std::nullopt;
  name.remove_prefix(version_prefix.size());
  if (name.ends_with(replaced_suffix)) name.remove_suffix(replaced_suffix.size());
  return parse_version(name);
}

std::vector<int64_t> checkpoint_versions(FileSystem& files, const std::string& checkpoints) {
  std::set<int64_t> versions;
  for (const std::string& name : files.list(checkpoints)) {
    if (const auto version = version_of_folder(name)) versions.insert(*version);
  }
  return {versions.begin(), versions.end()};
}

std::string checkpoint_folder(FileSystem& files, const std::string& checkpoints, int64_t version) {
  const std::string placed = final_folder(checkpoints, version);
  const std::string replaced = placed + std::string(replaced_suffix);
  return !files.exists(placed) && files.exists(replaced) ? replaced : placed;
}

std::string staging_folder(const std::string& checkpoints, int64_t version, uint64_t generation) {
  return fmt::format("{}/{}{}-{}", checkpoints, staging_prefix, version, generation);
}

std::string move_into_place(FileSystem& files, const std::string& checkpoints,
                            const std::string& staging, int64_t version) {
  std::string placed = final_folder(checkpoints, version);
  if (files.exists(placed)) files.rename(placed, placed + std::string(replaced_suffix));
  files.rename(staging, placed);
  return placed;
}

// Pinning locks the manifest file, which tells every process that the checkpoint is in use.
void pin_checkpoint(FileSystem& files, const std::string& folder) {
  files.pin(path_in(folder, manifest_file));
}

void remove_unless_pinned(FileSystem& files, const std::string& folder) {
  const std::string being_removed = prepare_removal_name(files, folder);
  if (files.rename_unless_pinned(folder, being_removed, path_in(folder, manifest_file))) {
    files.remove(being_removed);
  }
}

std::string set_aside_as_damaged(FileSystem& files, const std::string& checkpoints,
                                 int64_t version) {
  const std::string stem = fmt::format("{}/damaged-{}", checkpoints, version);
  std::string aside = stem;
  for (int copy = 2; files.exists(aside); ++copy) aside = fmt::format("{}.{}", stem, copy);
  files.rename(checkpoint_folder(files, checkpoints, version), aside);
  return aside;
}

std::vector<std::string> remove_leftovers(FileSystem& files, const std::string& checkpoints,
                                          const std::string& in_use) {
  std::vector<std::string> names;
  std::vector<std::string> warnings;
  try {
    names = files.list(checkpoints);
  } catch (const IoError& error) {
    warnings.emplace_back(error.what());
  }
  for (const std::string& name : names) {
    try {
      remove_leftover(files, checkpoints, name, parse_staging_name(in_use));
    } catch (const IoError& error) {
      warnings.emplace_back(error.what());
    }
  }
  return warnings;
}

}  // namespace edl
