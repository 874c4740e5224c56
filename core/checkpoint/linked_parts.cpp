// Incremental checkpoints. A part is a file of embedding table rows. A new checkpoint hard-links
// the parts of an older one, its base, and writes only the rows that have changed since. `staging`
// is the new checkpoint's folder while it is being written.
#include "core/checkpoint/linked_parts.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/checkpoint/catalog.h"
#include "core/checkpoint/format.h"

namespace edl {
namespace {

/// Bounds the space that linked parts waste on rows that have since been changed or deleted.
constexpr double most_stored_per_live_byte = 1.5;
/// Bounds the number of files when each checkpoint changes very few rows.
constexpr size_t most_linked_checkpoints = 64;

bool share_a_part(const Manifest& first, const Manifest& second) {
  std::set<std::string> names;
  for (const StoredFile& file : first.files) {
    if (file.shard) names.insert(file.name);  // Only parts belong to a model shard.
  }
  return std::ranges::any_of(second.files,
                             [&](const StoredFile& file) { return names.contains(file.name); });
}

/// Chooses the base. It must be an ancestor of the new checkpoint: each checkpoint records a digest
/// of its weights, and in `previous_digest` that of the checkpoint that training continued from.
/// The base must share no part with the fallback, an older checkpoint that the run will keep, so
/// that one damaged file cannot ruin both the fallback and the new checkpoint. Throws a UserError
/// if a manifest that decides this is missing or damaged.
std::optional<Checkpoint> choose_base(FileSystem& files, const SaveContext& context) {
  std::vector<int64_t> versions = checkpoint_versions(files, context.checkpoints_folder);
  std::erase_if(versions, [&](int64_t version) { return version >= context.version; });
  if (versions.empty()) return std::nullopt;
  const auto open_version = [&](int64_t version) {
    return open_checkpoint(files, checkpoint_folder(files, context.checkpoints_folder, version));
  };
  Checkpoint base = open_version(versions.back());
  if (base.manifest.weights_digest != context.previous_digest) return std::nullopt;

  // If the last checkpoint will be kept, it is the fallback, and the one before it is the base.
  // The checkpoint with the best evaluation (`best_version`) is always kept.
  std::optional<Checkpoint> fallback;
  const bool last_is_kept =
      context.checkpoints_to_keep != 1 || context.best_version == versions.back();
  if (last_is_kept) {
    if (versions.size() == 1) return std::nullopt;
    fallback = std::exchange(base, open_version(versions[versions.size() - 2]));
    if (base.manifest.weights_digest != fallback->manifest.previous_digest) return std::nullopt;
  } else if (context.best_version && std::ranges::count(versions, *context.best_version) > 0) {
    fallback = open_version(*context.best_version);
  }
  if (fallback && share_a_part(base.manifest, fallback->manifest)) return std::nullopt;
  return base;
}

/// Whether to write all rows anew, and link nothing. `snapshot` holds the live rows.
bool needs_compaction(const std::vector<StoredFile>& parts, int64_t base_version,
                      TableSnapshot& snapshot) {
  std::set<int64_t> linked_versions;
  int64_t stored_bytes = snapshot.bytes_changed_after(base_version);
  for (const StoredFile& part : parts) {
    linked_versions.insert(part.version);
    stored_bytes += part.bytes;
  }
  return linked_versions.size() >= most_linked_checkpoints ||
         static_cast<double>(stored_bytes) >
             most_stored_per_live_byte * static_cast<double>(snapshot.bytes());
}

LinkedParts link_and_verify(FileSystem& files, const Checkpoint& base, const std::string& staging,
                            const std::vector<StoredFile>& parts) {
  files.make_folders(staging);
  const auto is_linked = [&](const StoredFile& part) {
    return files.link(path_in(base.folder, part.name), path_in(staging, part.name));
  };
  const auto is_damaged = [&](const StoredFile& part) {
    try {
      return files.checksum(path_in(staging, part.name)) != part.checksum;
    } catch (const IoError&) {
      return true;  // A bad sector must not fail every later save.
    }
  };
  LinkedParts unlinked;
  if (std::ranges::all_of(parts, is_linked)) {
    const auto damaged = std::ranges::find_if(parts, is_damaged);
    if (damaged == parts.end())
      return {.base_version = base.manifest.state.version, .files = parts};
    unlinked.damaged_part_name = damaged->name;
  }
  for (const StoredFile& part : parts) files.remove(path_in(staging, part.name));
  return unlinked;
}

}  // namespace

LinkedParts link_parts(FileSystem& files, const std::string& staging, int shard,
                       TableSnapshot& snapshot, const SaveContext& context) {
  if (context.previous_digest.empty() || snapshot.bytes() == 0) return {};
  std::optional<Checkpoint> base;
  try {
    base = choose_base(files, context);
  } catch (const UserError&) {
    return {};
  }
  // In checkpoint format 1, parts of different checkpoints may have the same name.
  if (!base || base->manifest.format_version < 2 || base->manifest.shards != context.shards) {
    return {};
  }
  std::vector<StoredFile> parts = base->manifest.files;
  std::erase_if(parts, [&](const StoredFile& file) { return file.shard != shard; });
  if (needs_compaction(parts, base->manifest.state.version, snapshot)) return {};
  return link_and_verify(files, *base, staging, parts);
}

}  // namespace edl
