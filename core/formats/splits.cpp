// Finds the training and validation splits that a published data set keeps in one folder.
#include "core/formats/splits.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/paths.h"
#include "core/s3/listings.h"

namespace edl {
namespace {

/// Each split's folder or glob, by its name in lower case.
using SplitPaths = std::map<std::string, std::string>;

constexpr std::array training_split_names = {"train", "training"};
/// The most preferred name comes first.
constexpr std::array validation_split_names = {"val",  "valid", "validation", "dev",
                                               "eval", "test",  "testing"};

std::vector<std::string> subfolders(const std::filesystem::path& folder) {
  std::vector<std::string> names = names_in_folder(folder);
  std::erase_if(names, [&](const std::string& name) {
    return name.starts_with('.') || name == "__MACOSX" || !is_folder(folder / name);
  });
  return names;
}

/// The subfolders of `root` that are splits. Empty if some subfolder is not named like a split: all
/// subfolders are then image classes, as when `train` (the vehicle) lies beside `car`.
SplitPaths split_folders(const std::filesystem::path& root) {
  SplitPaths paths;
  for (const std::string& name : subfolders(root)) {
    const std::string split = lowercase(name);
    if (std::ranges::count(training_split_names, split) == 0 &&
        std::ranges::count(validation_split_names, split) == 0) {
      return {};
    }
    // A split without class subfolders is skipped, since its images have no labels.
    if (!subfolders(root / name).empty()) paths[split] = root / name;
  }
  return paths;
}

/// TensorFlow Datasets names its files `DATASET-SPLIT.tfrecord-00000-of-00004`.
SplitPaths tfds_splits(const std::filesystem::path& root) {
  SplitPaths paths;
  for (const std::string& name : names_in_folder(root)) {
    const size_t ending = name.find(".tfrecord-");
    if (ending == std::string::npos) continue;
    const std::string stem = name.substr(0, ending);
    paths[stem.substr(stem.rfind('-') + 1)] = root / (stem + ".tfrecord-*");
  }
  return paths;
}

}  // namespace

std::optional<Splits> find_splits(const std::string& folder) {
  const S3ListingCache listings;  // Caches S3 listings until this function returns.
  if (!is_folder(folder)) return std::nullopt;
  SplitPaths paths;
  try {
    paths =
        path_exists(folder + "/dataset_info.json") ? tfds_splits(folder) : split_folders(folder);
  } catch (const UserError&) {
    return std::nullopt;  // The code that later reads the folder reports the error.
  }
  const auto first_of = [&](const auto& names) -> std::string {
    for (const char* name : names) {
      if (paths.contains(name)) return paths.at(name);
    }
    return "";
  };
  Splits splits{.train = first_of(training_split_names),
                .validation = first_of(validation_split_names)};
  return splits.train.empty() ? std::nullopt : std::optional(splits);
}

}  // namespace edl
