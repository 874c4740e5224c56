#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/mirror/mirror.h"

namespace edl {

/// Keeps a mirror, a copy in another folder or on S3, in step with the checkpoints that a training
/// run saves and removes. After an IoError, or a kill at any point, the mirror is still consistent
/// and a later call continues the work. After a UserError, the uploader must not be used again.
/// A checkpoint's version is its number of training steps.
class Uploader {
 public:
  /// The caller must have recorded `owner`, this run's identity, in the mirror.
  /// `checkpoints` is the run's checkpoint folder, and `keep` is how many checkpoints to keep.
  Uploader(FileSystem& disk, std::string checkpoints, MirrorPlace mirror, MirrorOwner owner,
           int64_t keep);

  /// Uploads the newest checkpoint that the mirror lacks, and prunes the mirror. Returns false if
  /// none was lacking. Each damaged checkpoint adds a message to `warnings`, once.
  bool upload_next(std::vector<std::string>& warnings);

  /// Removes the mirror's checkpoints above `version`, and the files that no other checkpoint uses.
  void discard_above(int64_t version);

  /// The version of the run's newest checkpoint, unless the mirror had it when last seen. Reads
  /// only the local disk.
  [[nodiscard]] std::optional<int64_t> newest_if_not_mirrored() const;
  [[nodiscard]] std::optional<int64_t> newest_mirrored() const;
  [[nodiscard]] const std::set<int64_t>& uploaded_versions() const { return uploaded_versions_; }
  [[nodiscard]] int64_t uploaded_bytes() const { return uploaded_bytes_; }

 private:
  struct Mirrored {
    uint64_t manifest_hash = 0;
    std::optional<int64_t> best_version;  // The run's best checkpoint when this one was saved.
    std::set<std::string> files;          // The names of the checkpoint's files in the mirror.
  };

  /// A checkpoint of the run. Its files are open, so they stay readable if the run removes it.
  struct Opened {
    std::string folder;
    ManifestFile manifest;
    std::vector<std::unique_ptr<InputFile>> files;  // In the manifest's order.
  };

  static Mirrored summary_of(const ManifestFile& file);

  void expect_ownership();  // Throws a UserError if another run has taken the mirror over.
  void read_mirror();
  [[nodiscard]] uint64_t hash_on_disk(int64_t version) const;  // Of the local manifest.
  /// Returns nothing if the mirror has this checkpoint, or the local copy is gone or damaged.
  std::optional<Opened> open_if_lacking(int64_t version, std::vector<std::string>& warnings);
  void upload(const Opened& checkpoint, std::vector<std::string>& warnings);
  void upload_files(const Opened& checkpoint);
  [[nodiscard]] std::set<int64_t> versions_to_keep() const;
  void keep_only(const std::set<int64_t>& versions);

  FileSystem& disk_;
  std::string checkpoints_;
  MirrorPlace mirror_;  // The mirror's file system and path.
  MirrorOwner owner_;
  int64_t keep_;

  std::map<int64_t, Mirrored> mirrored_;  // The mirror's checkpoints, by version.
  std::map<int64_t, uint64_t> damaged_;   // Damaged local checkpoints' manifest hashes, by version.
  std::set<int64_t> uploaded_versions_;
  int64_t uploaded_bytes_ = 0;
};

}  // namespace edl
