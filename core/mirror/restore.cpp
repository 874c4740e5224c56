// Restores a run's checkpoints from its mirror, a copy of them in another folder or in S3.
#include "core/mirror/restore.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/checkpoint/format.h"

namespace edl {
namespace {

/// Downloads a checkpoint into a staging folder inside the run's folder `checkpoints`. Throws a
/// UserError if the checkpoint is damaged. A `version` is a count of training steps.
Checkpoint download(const MirrorPlace& mirror, int64_t version, FileSystem& disk,
                    const std::string& checkpoints) {
  ManifestFile stored =
      read_manifest_file(mirror.file_system, mirrored_folder(mirror, version), version);
  // `generation` only makes a staging folder's name unique to one start of training. A restore
  // happens before training starts, and uses 0.
  const std::string staging = staging_folder(checkpoints, version, /*generation=*/0);
  disk.make_folders(staging);
  for (const StoredFile& file : stored.manifest.files) {
    const std::string path = mirrored_path(mirror, mirrored_name(stored.manifest, file));
    copy_verified(*open_listed_file(mirror.file_system, path, file), path, file, disk,
                  path_in(staging, file.name));
  }
  publish_text(disk, path_in(staging, manifest_file), stored.text);  // Writes it atomically.
  return {.folder = staging, .manifest = std::move(stored.manifest)};
}

std::optional<Checkpoint> download_if_intact(const MirrorPlace& mirror, int64_t version,
                                             FileSystem& disk, const std::string& checkpoints,
                                             std::vector<std::string>& warnings) {
  try {
    return download(mirror, version, disk, checkpoints);
  } catch (const UserError& error) {
    if (!is_damage(error)) throw;
    disk.remove(staging_folder(checkpoints, version, /*generation=*/0));
    warnings.push_back(fmt::format("passed over the mirror's checkpoint of version {}, because {}",
                                   version, error.diagnostics().front().message));
    return std::nullopt;
  }
}

/// Moves a downloaded checkpoint into the folder `checkpoints`. A version is downloaded only if the
/// run has no intact copy of it, so a local copy that exists is set aside as damaged.
void install_download(FileSystem& disk, const std::string& checkpoints, Checkpoint& staged) {
  const int64_t version = staged.manifest.state.version;
  if (disk.exists(checkpoint_folder(disk, checkpoints, version))) {
    set_aside_as_damaged(disk, checkpoints, version);
  }
  staged.folder = move_into_place(disk, checkpoints, staged.folder, version);
}

}  // namespace

std::optional<Checkpoint> newest_mirrored_manifest(const MirrorPlace& mirror) {
  std::vector<int64_t> versions = checkpoint_versions(mirror.file_system, mirror.path);
  for (; !versions.empty(); versions.pop_back()) {
    const std::string folder = mirrored_folder(mirror, versions.back());
    try {
      return Checkpoint{
          .folder = folder,
          .manifest = read_manifest_file(mirror.file_system, folder, versions.back()).manifest};
    } catch (const UserError& error) {
      if (!is_damage(error)) throw;
    }
  }
  return std::nullopt;
}

// Considers only the versions above `after`.
std::optional<Checkpoint> restore_newest(const MirrorPlace& mirror, int64_t after, FileSystem& disk,
                                         const std::string& checkpoints,
                                         std::vector<std::string>& warnings) {
  std::optional<Checkpoint> newest;
  for (std::vector<int64_t> versions = mirrored_versions(mirror);
       !newest && !versions.empty() && versions.back() > after; versions.pop_back()) {
    newest = download_if_intact(mirror, versions.back(), disk, checkpoints, warnings);
  }
  if (!newest) return std::nullopt;
  // The best-scoring checkpoint is restored too. The newest checkpoint is moved into place last, so
  // that the next start repeats a restore that was cut short.
  const TrainingState& state = newest->manifest.state;
  if (const std::optional<int64_t> version = state.best_version;
      version && version != state.version &&
      !checkpoint_faults(disk, checkpoint_folder(disk, checkpoints, *version)).empty()) {
    std::optional<Checkpoint> best =
        download_if_intact(mirror, *version, disk, checkpoints, warnings);
    if (best) install_download(disk, checkpoints, *best);
  }
  install_download(disk, checkpoints, *newest);
  return newest;
}

}  // namespace edl
