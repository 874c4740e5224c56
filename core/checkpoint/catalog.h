// core/checkpoint: the checkpoint format: saving, finding, checking and loading. It reaches disks
// only through a FileSystem, and holds the job and the features as text that it does not read.
//
// The checkpoints of a run: the folders `version-N` inside its `checkpoints` folder.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/file_system.h"
#include "core/checkpoint/folders.h"
#include "core/checkpoint/manifest.h"

namespace edl {

struct Checkpoint {
  std::string folder;
  Manifest manifest;
};

/// Reads the manifest. Throws a UserError when it is missing, damaged or of a newer format.
Checkpoint open_checkpoint(FileSystem& files, const std::string& folder);

enum class VerifyDepth : uint8_t { sizes, checksums };

/// Throws a UserError unless a file of the checkpoint in `folder` is as its manifest says.
void check_stored_file(FileSystem& files, const std::string& folder, const StoredFile& file,
                       VerifyDepth depth);

/// Reads every file against its checksum, and returns a sentence for each fault.
std::vector<std::string> verify_checkpoint(FileSystem& files, const std::string& folder,
                                           VerifyDepth depth = VerifyDepth::checksums);

/// The newest checkpoint that verifies. Each newer one adds a sentence to `passed_over`. One of a
/// newer format is not passed over, as training would then replace it: that is a UserError.
std::optional<Checkpoint> newest_whole_checkpoint(FileSystem& files, const std::string& checkpoints,
                                                  std::vector<std::string>& passed_over);

/// The checkpoints that a user's path stands for, by rising version: itself, or those of a run, of
/// its `checkpoints` folder or of a job's latest run. Throws a UserError for any other path.
std::vector<std::string> checkpoint_folders_at(FileSystem& files, const std::string& path);

[[noreturn]] void throw_holds_no_checkpoint(const std::string& path);

/// Whether the run's result is its best checkpoint and not its newest, as it is for a job with
/// `evaluation.patience` once an evaluation has given a score.
bool result_is_best(const Manifest& newest);

/// A run's result by the manifests alone. Nothing when there is none, or a manifest is unreadable.
std::optional<Manifest> result_manifest(FileSystem& files, const std::string& checkpoints);

/// At most one is set. With none, the run's result.
struct CheckpointChoice {
  std::optional<int64_t> version;
  bool best = false;
  bool last = false;
};

/// The verified checkpoint that a user's path and choice stand for, or a UserError that lists what
/// exists. It is held for as long as `files` lives. Each damaged checkpoint that is passed over
/// adds a sentence to `warnings`.
Checkpoint locate_checkpoint(FileSystem& files, const std::string& path,
                             const CheckpointChoice& choice, std::vector<std::string>& warnings);

}  // namespace edl
