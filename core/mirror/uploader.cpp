// Copies a training run's checkpoints to its mirror (another folder, or S3), and prunes the mirror.
// There each version has a folder with its manifest, and all versions share one folder of files.
#include "core/mirror/uploader.h"

#include <algorithm>
#include <atomic>
#include <ranges>

#include <fmt/core.h>

#include "core/base/hash.h"
#include "core/base/threads.h"
#include "core/checkpoint/format.h"
#include "core/s3/s3.h"

namespace edl {
namespace {

/// One connection to S3 uses only a small part of a host's bandwidth.
constexpr size_t most_uploads_at_once = 4;

std::string not_mirrored(int64_t version, const UserError& damage) {
  return fmt::format("the checkpoint of version {} is not mirrored, because {}", version,
                     damage.diagnostics().front().message);
}

}  // namespace

Uploader::Uploader(FileSystem& disk, std::string checkpoints, MirrorPlace mirror, MirrorOwner owner,
                   int64_t keep)
    : disk_(disk),
      checkpoints_(std::move(checkpoints)),
      mirror_(std::move(mirror)),
      owner_(std::move(owner)),
      keep_(keep) {}

bool Uploader::upload_next(std::vector<std::string>& warnings) {
  std::vector<int64_t> versions = checkpoint_versions(disk_, checkpoints_);
  if (versions.empty()) return false;
  expect_ownership();
  read_mirror();
  std::ranges::reverse(versions);
  std::optional<Opened> next;
  for (auto version = versions.begin(); !next && version != versions.end(); ++version) {
    // A run may save its newest version again, but never an older one.
    if (version == versions.begin() || !mirrored_.contains(*version)) {
      next = open_if_lacking(*version, warnings);
    }
  }
  if (next) {
    // The best-scoring checkpoint goes first, so that no mirrored manifest names a best version
    // that the mirror lacks.
    const TrainingState& state = next->manifest.manifest.state;
    if (state.best_version && state.best_version != state.version) {
      if (const auto best = open_if_lacking(*state.best_version, warnings)) upload(*best, warnings);
    }
    upload(*next, warnings);
  }
  keep_only(versions_to_keep());
  return next.has_value();
}

void Uploader::discard_above(int64_t version) {
  read_mirror();
  std::set<int64_t> kept;
  for (const auto& [other, checkpoint] : mirrored_) {
    if (other <= version) kept.insert(other);
  }
  keep_only(kept);
}

std::optional<int64_t> Uploader::newest_if_not_mirrored() const {
  const std::vector<int64_t> versions = checkpoint_versions(disk_, checkpoints_);
  if (versions.empty()) return std::nullopt;
  const auto copy = mirrored_.find(versions.back());
  if (copy != mirrored_.end() && copy->second.manifest_hash == hash_on_disk(versions.back())) {
    return std::nullopt;
  }
  return versions.back();
}

std::optional<int64_t> Uploader::newest_mirrored() const {
  return mirrored_.empty() ? std::nullopt : std::optional(mirrored_.rbegin()->first);
}

Uploader::Mirrored Uploader::summary_of(const ManifestFile& file) {
  Mirrored summary{.manifest_hash = hash_text(file.text),
                   .best_version = file.manifest.state.best_version};
  for (const StoredFile& stored : file.manifest.files) {
    summary.files.insert(mirrored_name(file.manifest, stored));
  }
  return summary;
}

// A mirror's owner is the one `edl train` that may write to it. `writer` is that command's id.
void Uploader::expect_ownership() {
  const std::optional<MirrorOwner> owner = read_owner(mirror_);
  if (!owner) write_owner(mirror_, owner_);  // The mirror was removed, and is filled again.
  if (!owner || owner->writer == owner_.writer) return;
  throw UserError({.code = "mirror_failed",
                   .message = "another `edl train` has taken the mirror over",
                   .hint = "stop one of the two, or give each its own `checkpoint.mirror`"});
}

void Uploader::read_mirror() {
  const std::vector<int64_t> versions = checkpoint_versions(mirror_.file_system, mirror_.path);
  std::erase_if(mirrored_, [&](const auto& known) {
    return !std::ranges::binary_search(versions, known.first);
  });
  for (const int64_t version : versions) {
    if (mirrored_.contains(version)) continue;
    try {
      mirrored_[version] = summary_of(
          read_manifest_file(mirror_.file_system, mirrored_folder(mirror_, version), version));
    } catch (const UserError& error) {
      if (!is_damage(error)) throw;  // Without a manifest, the folder holds no checkpoint.
    }
  }
}

/// The hash of the run's manifest of `version`, or 0 if it cannot be read.
uint64_t Uploader::hash_on_disk(int64_t version) const {
  try {
    return hash_text(
        disk_.read_text(path_in(checkpoint_folder(disk_, checkpoints_, version), manifest_file)));
  } catch (const IoError&) {
    return 0;
  }
}

// Opens a local checkpoint's files, unless the mirror has it or it is damaged. `damaged_` keeps the
// manifest hashes of damaged versions, so that each is reported once.
std::optional<Uploader::Opened> Uploader::open_if_lacking(int64_t version,
                                                          std::vector<std::string>& warnings) {
  const uint64_t hash = hash_on_disk(version);
  if (mirrored_.contains(version) && mirrored_.at(version).manifest_hash == hash)
    return std::nullopt;
  if (damaged_.contains(version) && damaged_.at(version) == hash) return std::nullopt;
  Opened opened{.folder = checkpoint_folder(disk_, checkpoints_, version)};
  try {
    opened.manifest = read_manifest_file(disk_, opened.folder, version);
    for (const StoredFile& file : opened.manifest.manifest.files) {
      opened.files.push_back(open_listed_file(disk_, path_in(opened.folder, file.name), file));
    }
  } catch (const UserError& error) {
    if (disk_.exists(opened.folder) && hash_on_disk(version) == hash) {
      warnings.push_back(not_mirrored(version, error));
      damaged_[version] = hash;
    }
    return std::nullopt;
  }
  return opened;
}

void Uploader::upload(const Opened& checkpoint, std::vector<std::string>& warnings) {
  const int64_t version = checkpoint.manifest.manifest.state.version;
  try {
    upload_files(checkpoint);
  } catch (const UserError& error) {
    warnings.push_back(not_mirrored(version, error));
    damaged_[version] = hash_text(checkpoint.manifest.text);
    return;
  }
  expect_ownership();
  const std::string folder = mirrored_folder(mirror_, version);
  mirror_.file_system.make_folders(folder);
  publish_text(mirror_.file_system, path_in(folder, manifest_file), checkpoint.manifest.text);
  mirrored_[version] = summary_of(checkpoint.manifest);
  uploaded_versions_.insert(version);
}

void Uploader::upload_files(const Opened& checkpoint) {
  const Manifest& manifest = checkpoint.manifest.manifest;
  const std::string folder = path_in(mirror_.path, mirror_files_folder);
  mirror_.file_system.make_folders(folder);
  const std::vector<std::string> present = mirror_.file_system.list(folder);
  std::atomic<size_t> next = 0;
  std::atomic<int64_t> bytes = 0;
  const size_t threads = is_s3(folder) ? std::min(most_uploads_at_once, manifest.files.size()) : 1;
  run_on_threads(static_cast<int>(threads), [&](int /*thread*/) {
    for (size_t i = next++; i < manifest.files.size(); i = next++) {
      const StoredFile& file = manifest.files[i];
      const std::string name = mirrored_name(manifest, file);
      if (std::ranges::binary_search(present, name)) continue;
      copy_verified(*checkpoint.files[i], path_in(checkpoint.folder, file.name), file,
                    mirror_.file_system, path_in(folder, name));
      bytes += file.bytes;
    }
  });
  uploaded_bytes_ += bytes;
}

/// The mirror keeps the checkpoints that the run still has, the newest `keep_` (all, if that is 0),
/// the best-scoring one, and a fallback that shares no file with the newest.
std::set<int64_t> Uploader::versions_to_keep() const {
  if (mirrored_.empty()) return {};
  const std::vector<int64_t> in_run = checkpoint_versions(disk_, checkpoints_);
  const Mirrored& newest = mirrored_.rbegin()->second;
  std::set<int64_t> kept;
  std::vector<int64_t> independent;  // Newest first.
  int64_t rank = 0;
  for (const auto& [version, mirrored] : std::views::reverse(mirrored_)) {
    if (rank++ < keep_ || keep_ == 0 || version == newest.best_version ||
        std::ranges::binary_search(in_run, version)) {
      kept.insert(version);
    }
    const auto is_shared = [&](const std::string& file) { return newest.files.contains(file); };
    if (std::ranges::none_of(mirrored.files, is_shared)) independent.push_back(version);
  }
  const auto is_kept = [&](int64_t version) { return kept.contains(version); };
  if (keep_ > 1 && !independent.empty() && std::ranges::none_of(independent, is_kept)) {
    kept.insert(independent.front());
  }
  return kept;
}

// Manifests are removed before their files, so that a listed checkpoint is always complete.
void Uploader::keep_only(const std::set<int64_t>& versions) {
  expect_ownership();
  for (const std::string& name : mirror_.file_system.list(mirror_.path)) {
    const std::string folder = path_in(mirror_.path, name);
    const std::optional<int64_t> version = version_of_folder(name);
    if (!version || versions.contains(*version)) continue;
    if (is_s3(folder)) {
      mirror_.file_system.remove(folder);
    } else {
      remove_unless_pinned(mirror_.file_system, folder);  // A reader pins it with a file lock.
    }
    if (!mirror_.file_system.exists(path_in(folder, manifest_file))) mirrored_.erase(*version);
  }
  // Leftovers are the temporary folders of interrupted saves and removals.
  if (!is_s3(mirror_.path)) remove_leftovers(mirror_.file_system, mirror_.path);

  std::set<std::string> needed;
  for (const auto& [version, checkpoint] : mirrored_) {
    needed.insert(checkpoint.files.begin(), checkpoint.files.end());
  }
  for (const std::string& name :
       mirror_.file_system.list(path_in(mirror_.path, mirror_files_folder))) {
    if (!needed.contains(name)) mirror_.file_system.remove(mirrored_path(mirror_, name));
  }
}

}  // namespace edl
