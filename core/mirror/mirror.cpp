// Reads and writes the files of a mirror: a copy of a training run's checkpoints, in another folder
// or in S3.
#include "core/mirror/mirror.h"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/base/hash.h"
#include "core/base/json_text.h"
#include "core/checkpoint/format.h"
#include "core/s3/s3.h"

namespace edl {
namespace {

constexpr int64_t copy_chunk_bytes = int64_t{1} << 20;

/// Has `fill` write a file that appears whole or not at all. An S3 object appears only when it is
/// synced, and on a disk the file is written under another name and then renamed.
template <typename Fill>
void publish(FileSystem& files, const std::string& path, const Fill& fill) {
  const std::string partial = is_s3(path) ? path : path + ".partial";
  const std::unique_ptr<OutputFile> file = files.create(partial);
  fill(*file);
  file->sync();
  if (partial != path) files.rename(partial, path);
}

/// Returns `read()`. If that fails because `path` is missing, throws the UserError for a damaged
/// checkpoint. Any other IoError, such as an outage's, is rethrown.
template <typename Read>
auto read_required(FileSystem& files, const std::string& path, const Read& read) {
  try {
    return read();
  } catch (const IoError&) {
    if (files.exists(path)) throw;
    throw UserError(
        Diagnostic{.code = "invalid_checkpoint", .message = backticked_path(path) + " is missing"});
  }
}

}  // namespace

bool is_mirror(const MirrorPlace& mirror) {
  return mirror.file_system.exists(path_in(mirror.path, mirror_owner_file));
}

std::optional<MirrorOwner> read_owner(const MirrorPlace& mirror) {
  if (!is_mirror(mirror)) return std::nullopt;
  const Json owner =
      parse_object(mirror.file_system.read_text(path_in(mirror.path, mirror_owner_file)));
  const auto field = [&](const char* key) {
    const Json value = owner.value(key, Json());
    return value.is_string() ? value.get<std::string>() : "";
  };
  return MirrorOwner{.job = field("job"), .run = field("run"), .writer = field("writer")};
}

// `writer` is a random id of the `edl train` process that writes to the mirror. A process that
// finds another's id there has been replaced, and stops uploading.
void write_owner(const MirrorPlace& mirror, const MirrorOwner& owner) {
  const Json json = {
      {"edl_mirror", 1}, {"job", owner.job}, {"run", owner.run}, {"writer", owner.writer}};
  mirror.file_system.make_folders(mirror.path);
  publish_text(mirror.file_system, path_in(mirror.path, mirror_owner_file), json.dump(2) + '\n');
}

std::string mirrored_folder(const MirrorPlace& mirror, int64_t version) {
  return fmt::format("{}/version-{}", mirror.path, version);
}

std::vector<int64_t> mirrored_versions(const MirrorPlace& mirror) {
  std::vector<int64_t> versions = checkpoint_versions(mirror.file_system, mirror.path);
  std::erase_if(versions, [&](int64_t version) {
    return !mirror.file_system.exists(path_in(mirrored_folder(mirror, version), manifest_file));
  });
  return versions;
}

// A file of embedding table rows already has its checksum and its version in its name, and other
// files get both here. So two checkpoints share a file in the mirror exactly when they share it in
// the run's own folder.
std::string mirrored_name(const Manifest& manifest, const StoredFile& file) {
  if (file.name.find(file.checksum) != std::string::npos) return file.name;
  return fmt::format("{}-{}-{}", manifest.state.version, file.checksum, file.name);
}

std::string mirrored_path(const MirrorPlace& mirror, const std::string& name) {
  return path_in(path_in(mirror.path, mirror_files_folder), name);
}

ManifestFile read_manifest_file(FileSystem& files, const std::string& folder, int64_t version) {
  const std::string path = path_in(folder, manifest_file);
  ManifestFile file{.text = read_required(files, path, [&] { return files.read_text(path); })};
  file.manifest = manifest_from_text(file.text, path);
  if (file.manifest.state.version != version) {
    throw_damaged(folder, fmt::format("it holds version {}", file.manifest.state.version));
  }
  return file;
}

std::unique_ptr<InputFile> open_listed_file(FileSystem& files, const std::string& path,
                                            const StoredFile& file) {
  std::unique_ptr<InputFile> input = read_required(files, path, [&] { return files.open(path); });
  if (input->size() != file.bytes) {
    throw_damaged(path, fmt::format("it has {} and should have {}", counted(input->size(), "byte"),
                                    with_commas(file.bytes)));
  }
  return input;
}

void copy_verified(InputFile& input, const std::string& from, const StoredFile& file,
                   FileSystem& files, const std::string& to) {
  publish(files, to, [&](OutputFile& output) {
    Hasher hasher;
    std::vector<std::byte> buffer;
    for (int64_t offset = 0; offset < input.size(); offset += copy_chunk_bytes) {
      buffer.resize(std::min(copy_chunk_bytes, input.size() - offset));
      input.read(offset, buffer);
      hasher.add(buffer);
      output.write(buffer);
    }
    if (hasher.hex() != file.checksum) throw_damaged(from, "it does not match its checksum");
  });
}

void publish_text(FileSystem& files, const std::string& path, std::string_view text) {
  publish(files, path, [&](OutputFile& output) { output.write_text(text); });
}

bool is_damage(const UserError& error) {
  return error.diagnostics().front().code == "invalid_checkpoint";
}

}  // namespace edl
