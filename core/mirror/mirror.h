// core/mirror: a copy of a run's checkpoints in another folder or in S3: writing it, reading it and
// restoring from it. All access goes through a FileSystem. A mirror holds:
//
//   mirror.json               which run the mirror belongs to
//   files/                    the checkpoints' data files. Each has its checksum in its name
//   version-N/manifest.json   written last, so it exists only if checkpoint N is complete
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/file_system.h"
#include "core/checkpoint/catalog.h"

namespace edl {

inline constexpr std::string_view mirror_owner_file = "mirror.json";
inline constexpr std::string_view mirror_files_folder = "files";

/// The contents of `mirror.json`.
struct MirrorOwner {
  std::string job;  // The job's name.
  std::string run;  // The run's id, which stays the same when the run moves to another host.
  /// An id that is new for each `edl train`. A process that finds another id here stops writing.
  std::string writer;
};

/// A mirror's folder, and the file system that it lies on.
struct MirrorPlace {
  FileSystem& file_system;
  std::string path;
};

bool is_mirror(const MirrorPlace& mirror);

/// Returns nothing if the folder is not a mirror. A damaged `mirror.json` gives empty fields.
std::optional<MirrorOwner> read_owner(const MirrorPlace& mirror);
void write_owner(const MirrorPlace& mirror, const MirrorOwner& owner);

/// The folder `version-N`, which need not exist.
std::string mirrored_folder(const MirrorPlace& mirror, int64_t version);

/// The versions that have a manifest, in ascending order.
std::vector<int64_t> mirrored_versions(const MirrorPlace& mirror);

/// The name that one of the manifest's files has in the mirror's `files/` folder.
std::string mirrored_name(const Manifest& manifest, const StoredFile& file);
std::string mirrored_path(const MirrorPlace& mirror, const std::string& name);

/// A manifest with the text that it was read from.
struct ManifestFile {
  std::string text;
  Manifest manifest;
};

/// Reads the manifest of the checkpoint of `version` in `folder`. Throws a UserError when it is
/// missing or damaged. Any other failure to read, such as an outage, stays an IoError.
ManifestFile read_manifest_file(FileSystem& files, const std::string& folder, int64_t version);

/// Opens a file that a manifest lists. Throws a UserError if it is missing or of the wrong size.
std::unique_ptr<InputFile> open_listed_file(FileSystem& files, const std::string& path,
                                            const StoredFile& file);

/// Copies `input`, which is the file at `from`, to `to`. If it does not match `file`'s checksum,
/// throws a UserError and leaves nothing at `to`.
void copy_verified(InputFile& input, const std::string& from, const StoredFile& file,
                   FileSystem& files, const std::string& to);

/// Writes a file so that it appears whole or not at all, on a disk or in S3.
void publish_text(FileSystem& files, const std::string& path, std::string_view text);

/// Whether the error says that a checkpoint is damaged. One in a newer format is not damaged.
bool is_damage(const UserError& error);

}  // namespace edl
