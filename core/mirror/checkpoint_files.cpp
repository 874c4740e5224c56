// A file system over the disk and S3 that presents a mirror as a folder of ordinary checkpoints. A
// *mirror* is a backup of a run's checkpoints. Its `version-N` folders hold only a manifest, which
// is written last, and all other files lie in one shared folder, `files`.
#include "core/mirror/checkpoint_files.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "core/checkpoint/format.h"
#include "core/mirror/mirror.h"
#include "core/s3/s3.h"

namespace edl {
namespace {

/// The folder that holds `path`, which may be relative.
std::string folder_holding(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, slash);
}

class CheckpointFileSystem final : public FileSystem {
 public:
  std::unique_ptr<InputFile> open(const std::string& path) override {
    return storage_of(path).open(stored_path(path));
  }
  std::unique_ptr<OutputFile> create(const std::string& path) override {
    return storage_of(path).create(path);
  }
  std::unique_ptr<OutputFile> append(const std::string& path) override {
    return storage_of(path).append(path);
  }
  std::unique_ptr<ScratchFile> create_scratch(const std::string& folder) override {
    return storage_of(folder).create_scratch(folder);
  }

  bool exists(const std::string& path) override {
    return storage_of(path).exists(stored_path(path));
  }
  bool is_folder(const std::string& path) override { return storage_of(path).is_folder(path); }

  std::vector<std::string> list(const std::string& folder) override {
    FileSystem& files = storage_of(folder);
    std::vector<std::string> names = files.list(folder);
    // A mirror is recognised by the file that says which run it belongs to.
    const bool is_in_mirror = std::ranges::binary_search(names, std::string(mirror_owner_file));
    if (!is_in_mirror) return names;
    // In a mirror, a version without a manifest is incomplete, and so is hidden.
    std::erase_if(names, [&](const std::string& name) {
      return version_of_folder(name) &&
             !files.exists(path_in(path_in(folder, name), manifest_file));
    });
    return names;
  }

  void make_folders(const std::string& path) override { storage_of(path).make_folders(path); }
  void rename(const std::string& from, const std::string& to) override {
    storage_of(from).rename(from, to);
  }
  void remove(const std::string& path) override { storage_of(path).remove(path); }
  bool link(const std::string& from, const std::string& to) override {
    return storage_of(from).link(from, to);
  }
  /// Marks `file` as in use, so that `rename_unless_pinned` with that file fails in any process.
  void pin(const std::string& file) override { storage_of(file).pin(file); }
  bool rename_unless_pinned(const std::string& from, const std::string& to,
                            const std::string& file) override {
    return storage_of(from).rename_unless_pinned(from, to, file);
  }

 private:
  /// Maps a file's name in a checkpoint's manifest to its path in the mirror.
  using StoredPaths = std::map<std::string, std::string>;

  FileSystem& storage_of(const std::string& path) { return is_s3(path) ? *s3_ : *disk_; }

  /// Where the bytes of `path` are: in the mirror's `files` folder for a file of a mirrored
  /// checkpoint, and otherwise at `path` itself.
  std::string stored_path(const std::string& path) {
    const std::string folder = folder_holding(path);
    const std::string name = path.substr(path.rfind('/') + 1);
    if (name == manifest_file || !version_of_folder(folder)) return path;
    const std::scoped_lock lock(mutex_);
    if (!mirrored_.contains(folder)) {
      const MirrorPlace mirror{.file_system = storage_of(folder), .path = folder_holding(folder)};
      if (!is_mirror(mirror)) return path;
      try {
        const Manifest manifest =
            read_manifest_file(mirror.file_system, folder, *version_of_folder(folder)).manifest;
        for (const StoredFile& file : manifest.files) {
          mirrored_[folder][file.name] = mirrored_path(mirror, mirrored_name(manifest, file));
        }
      } catch (const UserError&) {
        return path;  // Whoever opens the checkpoint reports the damaged manifest.
      }
    }
    const auto found = mirrored_[folder].find(name);
    return found == mirrored_[folder].end() ? path : found->second;
  }

  std::unique_ptr<FileSystem> disk_ = make_disk_file_system();
  std::unique_ptr<FileSystem> s3_ = make_s3_file_system();
  std::mutex mutex_;
  std::map<std::string, StoredPaths> mirrored_;  // By checkpoint folder.
};

}  // namespace

std::unique_ptr<FileSystem> make_checkpoint_file_system() {
  return std::make_unique<CheckpointFileSystem>();
}

}  // namespace edl
