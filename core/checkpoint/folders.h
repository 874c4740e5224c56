// The folders inside a run's `checkpoints` folder. Each change is one rename, so that a process
// may safely die at any point. N is the model's version. G is the generation, a number that rises
// whenever the parameter servers must all load their state afresh.
//
//   staging-N-G          being written by generation G
//   version-N            a finished checkpoint
//   version-N.replaced   the old version-N while it is being replaced; used if version-N is missing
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

/// The version in the name of a checkpoint's folder.
std::optional<int64_t> version_of_folder(std::string_view folder);

/// The versions in the folders' names, in ascending order. No checkpoint is opened.
std::vector<int64_t> checkpoint_versions(FileSystem& files, const std::string& checkpoints);

/// Where the checkpoint of `version` is, or would be.
std::string checkpoint_folder(FileSystem& files, const std::string& checkpoints, int64_t version);

/// Where `generation` gathers the files of `version`, inside `checkpoints`.
std::string staging_folder(const std::string& checkpoints, int64_t version, uint64_t generation);

/// Renames `staging` to be the checkpoint of `version`, and returns its folder. Call
/// `remove_leftovers` afterwards, to remove any checkpoint that was replaced.
std::string move_into_place(FileSystem& files, const std::string& checkpoints,
                            const std::string& staging, int64_t version);

/// Takes a file lock that stops `remove_unless_pinned`, in any process, from removing a checkpoint.
/// `files` holds the lock until it is destroyed.
void pin_checkpoint(FileSystem& files, const std::string& folder);

/// Renames a checkpoint before removing it, so a half-removed one never has a valid name.
void remove_unless_pinned(FileSystem& files, const std::string& folder);

/// Moves the checkpoint of `version` to a `damaged-N` folder, which it returns. Neither saving nor
/// the removal of old checkpoints touches that folder.
std::string set_aside_as_damaged(FileSystem& files, const std::string& checkpoints,
                                 int64_t version);

/// Removes what failed or interrupted saves have left, and returns a message for each folder that
/// cannot be removed. The staging folder `in_use`, and later ones of its generation, are kept.
std::vector<std::string> remove_leftovers(FileSystem& files, const std::string& checkpoints,
                                          const std::string& in_use = "");

}  // namespace edl
