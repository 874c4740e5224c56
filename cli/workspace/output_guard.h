#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "cli/workspace/allowed_readers.h"
#include "cli/workspace/data_pattern.h"

namespace edl {

struct Checkpoint;
struct Job;

/// Checks every path that a command writes. It keeps outputs from replacing a job's inputs or the
/// files of any training run or checkpoint, and tracks who may read the outputs. A refusal is a
/// UserError.
class OutputGuard {
 public:
  /// `what` names the file in a refusal: "the job file". An empty path protects nothing.
  void protect_file(const std::string& path, const std::string& what);
  /// A zoo is a file, or a folder of files, with model definitions (.toml) or plug-ins (.so).
  void protect_zoo(const std::string& path);
  /// Protects the job's data, its zoo and its initial weights (`model.init_from`).
  void protect_job(const Job& job);
  /// Protects the files in a run's folder, and its job's inputs. The folder need not exist yet.
  void protect_run(const std::string& path);

  // Each `protect_source_` call protects an input that the outputs are derived from, and narrows
  // `readers` to those who may read that input.
  void protect_source_data(const std::vector<std::string>& patterns, const DataOptions& options);
  /// `path` is a checkpoint's folder or a safetensors file.
  void protect_source_weights(const std::string& path);
  void protect_source_checkpoint(const Checkpoint& checkpoint);
  void protect_source_run(const std::string& run);

  void check_file(const std::string& path) const;  // Throws unless an output may go to `path`.
  void check_new_run(const std::string& path) const;
  /// A mirror is a copy of a run's checkpoints, in another folder or in S3.
  void check_mirror(const std::string& path) const;

  [[nodiscard]] const AllowedReaders& readers() const { return readers_; }

 private:
  /// Protects the job's inputs at the paths that the job gives, and where they would be if they had
  /// been moved together with the folder `run`.
  void protect_inputs(const Job& job, const std::string& run);
  void protect_weights(const std::string& path);
  const DataPattern& protect_data(const std::string& pattern, const DataOptions& options);

  void check_s3_object(const std::string& url) const;  // Checks an output in S3.
  void check_replaces_nothing(const std::string& path) const;
  void check_outside_runs(const std::string& path) const;
  /// Refuses a `file` that would be read as part of the data. `shown` is the path in the message.
  void check_is_no_data(const std::string& shown, const std::string& file, const char* hint) const;

  std::map<std::string, std::string> files_;  // Path -> its name in a refusal.
  std::map<std::string, DataPattern> data_;   // By the path or glob that names the data.
  std::set<std::string> runs_;
  /// Files and folders of the protected runs and checkpoints. An output must not be a hard link to
  /// a file among them, which writing it could change.
  std::set<std::string> run_parts_;
  AllowedReaders readers_;
};

}  // namespace edl
