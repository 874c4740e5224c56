// The folders inside a run's `checkpoints` folder. Each change is one rename, so that a process
// may die anywhere:
//
//   staging-N-G          being written by generation G
//   version-N            in place
//   version-N.replaced   making way for a new version-N, and standing in while that is missing
//   removing-...         being removed
//   damaged-N            passed over by training, and left for the user to repair or remove
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/file_system.h"

namespace edl {

/// The version that a checkpoint's folder holds, going by its name.
std::optional<int64_t> version_of_folder(std::string_view folder);

/// Rising, and by the folders' names alone.
std::vector<int64_t> checkpoint_versions(FileSystem& files, const std::string& checkpoints);

/// Where the checkpoint of `version` is, or would be.
std::string checkpoint_folder(FileSystem& files, const std::string& checkpoints, int64_t version);

/// Where generation `generation` gathers the files of `version`, inside `checkpoints`.
std::string staging_folder(const std::string& checkpoints, int64_t version, uint64_t generation);

/// Makes `staging` the checkpoint of `version`, and returns its folder. Follow it with
/// `remove_leftovers`, which removes a checkpoint that it replaced.
std::string move_into_place(FileSystem& files, const std::string& checkpoints,
                            const std::string& staging, int64_t version);

/// Keeps `remove_unless_held` off a checkpoint for as long as `files` lives.
void hold_checkpoint(FileSystem& files, const std::string& folder);

/// Removes a folder of `checkpoints` without ever leaving a part of it under its name.
void remove_unless_held(FileSystem& files, const std::string& folder);

/// Moves the checkpoint of `version` to where no save replaces it and no rotation removes it, and
/// returns that folder.
std::string set_aside_as_damaged(FileSystem& files, const std::string& checkpoints,
                                 int64_t version);

/// Clears away what failed or interrupted saves have left, and returns a sentence for each folder
/// that resists. With `in_use`, that staging folder and its generation's later ones stay.
std::vector<std::string> remove_leftovers(FileSystem& files, const std::string& checkpoints,
                                          const std::string& in_use = "");

}  // namespace edl
