// core/checkpoint: the checkpoint format: saving, finding, checking and loading. It reaches disks
// only through a FileSystem, and holds the job and the features as text.
//
// This header finds and verifies a training run's checkpoints: the folders `version-N` inside the
// run's `checkpoints` folder.
#pragma once

#include <cstdint>
#include <memory>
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

enum class VerifyDepth : uint8_t {
  sizes,
  dense_checksums,  // Skips embedding table files, whose checksums servers verify on loading.
  all_checksums,
};

/// Throws a UserError unless a file of the checkpoint in `folder` is as its manifest says.
void check_stored_file(FileSystem& files, const std::string& folder, const StoredFile& file,
                       VerifyDepth depth);

/// Reads a whole file into memory, and throws a UserError unless it is as the manifest says.
std::unique_ptr<InputFile> read_stored_file(FileSystem& files, const std::string& folder,
                                            const StoredFile& file);

/// Checks every file against the manifest, and returns a message for each fault.
std::vector<std::string> checkpoint_faults(FileSystem& files, const std::string& folder,
                                           VerifyDepth depth = VerifyDepth::all_checksums);

/// The newest checkpoint that verifies. Each newer, damaged one adds a message to
/// `damage_warnings`. A checkpoint in a newer format throws a UserError instead of being skipped,
/// since training from an older checkpoint would overwrite it.
std::optional<Checkpoint> newest_intact_checkpoint(FileSystem& files,
                                                   const std::string& checkpoints,
                                                   std::vector<std::string>& damage_warnings,
                                                   VerifyDepth depth = VerifyDepth::all_checksums);

/// The checkpoint folders that a user's path stands for, oldest first. The path is a checkpoint, a
/// run, a run's `checkpoints` folder or a job (its latest run). Any other path throws a UserError.
std::vector<std::string> checkpoint_folders_at(FileSystem& files, const std::string& path);

[[noreturn]] void throw_holds_no_checkpoint(const std::string& path);

/// A run's "result" is the checkpoint that commands use by default. Returns whether that is the
/// one with the best validation score and not the newest, as it is under early stopping once an
/// evaluation has a score.
bool result_is_best(const Manifest& newest);

/// The manifest of a run's result, with no other file verified. Nothing if missing or unreadable.
std::optional<Manifest> result_manifest(FileSystem& files, const std::string& checkpoints);

/// Which checkpoint of a run to use. At most one field is set, and none means the run's result.
struct CheckpointChoice {
  std::optional<int64_t> version;
  bool best = false;
  bool last = false;
};

/// The verified checkpoint that a user's path and choice stand for, or a UserError that lists what
/// exists. A run that is still training cannot remove the checkpoint until `files` is destroyed.
/// Each damaged checkpoint that is skipped adds a message to `warnings`.
Checkpoint locate_checkpoint(FileSystem& files, const std::string& path,
                             const CheckpointChoice& choice, std::vector<std::string>& warnings);

}  // namespace edl
