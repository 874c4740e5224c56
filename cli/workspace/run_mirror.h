// Checks, claims and restores from a training run's mirror: the folder or S3 prefix, named by
// `checkpoint.mirror`, that keeps copies of its checkpoints. Refusals are thrown as UserError.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cli/terminal/console.h"
#include "core/mirror/uploader.h"

namespace edl {

/// What `edl train` has found on the disk.
struct LocalRun {
  bool resumes = false;            // Whether `--resume` was given.
  std::string folder;              // Empty if there is no run yet.
  std::optional<int64_t> version;  // The training step of the run's newest intact checkpoint.
};

class RunMirror {
 public:
  /// Refuses a `path` that holds files but is not a mirror, or that is the mirror of another job or
  /// run. Changes nothing.
  RunMirror(const std::string& path, const std::string& job_name, LocalRun local);
  /// Releases the mirror for another run, if this run has claimed it and put nothing there.
  ~RunMirror();

  [[nodiscard]] const std::string& path() const { return mirror_.path; }

  /// The mirror's newest checkpoint manifest, if it is newer than the run's local checkpoints.
  [[nodiscard]] std::optional<Checkpoint> newer_manifest() const;

  /// Marks the mirror as this run's, so that any earlier process stops writing to it. Idempotent.
  void claim();
  /// Sets the run's folder, and writes there the id that marks the mirror as this run's.
  void set_run_folder(const std::string& folder);

  /// Copies the mirror's newest intact checkpoint into the run's folder, if it is newer than those
  /// in that folder, and removes newer, damaged checkpoints from the mirror. Throws if neither the
  /// mirror nor the folder has an intact checkpoint.
  std::optional<Checkpoint> restore(Console& console);

  /// `keep` is the job's `checkpoint.keep`, the number of recent checkpoints to retain. Call
  /// `claim` and `set_run_folder` first. The result must not outlive this object.
  [[nodiscard]] Uploader uploader(int64_t keep) const;

 private:
  void expect_no_other_files() const;
  void expect_own(const MirrorOwner& found) const;
  [[noreturn]] void refuse_as_damaged(const std::string& first_fault) const;

  std::unique_ptr<FileSystem> disk_ = make_disk_file_system();
  std::unique_ptr<FileSystem> files_;  // The file system that the mirror lies on.
  MirrorPlace mirror_;
  LocalRun local_;
  MirrorOwner owner_;  // Identifies this job, this run and, after `claim`, this process.
};

}  // namespace edl
