// cli/workspace: the user's files: job files, runs and outputs, and the plans made from them. It
// may read and write the disk, print through cli/terminal and start a cluster.
//
// A run is the folder that holds one training's checkpoints and logs. It is `runs/NAME/001`, `002`,
// ... with a link `latest`, or a folder that the user names. All returned paths are absolute, and
// refusals are thrown as UserError.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/workspace/run_lock.h"
#include "core/base/json.h"

namespace edl {

/// The file that holds a run's id. The mirror (`checkpoint.mirror`, which keeps copies of the
/// checkpoints) records this id to tell which run it belongs to.
inline constexpr std::string_view mirror_id_file = "mirror-id";

/// A run's folder, locked while this object lives. Child processes do not inherit the lock.
class RunFolder {
 public:
  /// Makes the next numbered run in `job_folder`, and links `latest` to it. `job_file` is recorded
  /// as the run's origin.
  static RunFolder create_numbered(const std::string& job_folder, const std::string& job_file);
  /// `path` must be missing or empty.
  static RunFolder create(const std::string& path, const std::string& job_file);
  /// Locks an existing run. Returns nothing if `path` is missing or empty.
  static std::optional<RunFolder> reopen(const std::string& path);

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  explicit RunFolder(const std::string& path);

  std::string path_;
  std::unique_ptr<RunLock> lock_;
};

/// `runs/NAME` in the working folder.
std::string folder_of_job(const std::string& name);

/// Whether `edl` made this folder as a run, or it is a copy of one.
bool holds_run(const std::string& path);

/// The files and folders that `edl train` keeps in a run. Other names there are the user's.
std::span<const std::string_view> run_entries();

/// The job's runs: first the one that `latest` links to, then all by falling number.
std::vector<std::string> runs_in(const std::string& job_folder);

/// The run's folder, if `job_file` is the job.toml that `edl train` wrote into a run.
std::optional<std::string> run_of_saved_job_file(const std::string& job_file);

/// `path` if it is a run, or the latest run if it is a job's folder.
std::string existing_run(const std::string& path);

/// The shell command that resumes `run`. It names the run's own job.toml, which has every setting.
std::string resume_command(const std::string& run);

/// The status and results that `edl train` wrote to the run's run.json as it ended. Empty while the
/// run is live, after a kill, and when the file is damaged.
Json recorded_outcome(const std::string& run);

/// Throws if `RunFolder::create` would find `path` taken. Changes nothing.
void expect_unused(const std::string& path);

}  // namespace edl
