#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "cli/workspace/data_pattern.h"
#include "cli/workspace/readers.h"

namespace edl {

struct Checkpoint;
struct Job;

/// Every path that a command writes passes through here. It keeps outputs off what a job reads and
/// off what any run or checkpoint holds, and knows who may read them. Refusals are UserErrors.
class OutputGuard {
 public:
  /// `what` names it in a refusal: "the job file". An empty path protects nothing.
  void protect_file(const std::string& path, const std::string& what);
  void protect_zoo(const std::string& path);
  /// Its data, zoo and `init_from`.
  void protect_job(const Job& job);
  /// Its own files, and what its job reads. The run need not exist yet.
  void protect_run(const std::string& path);

  // What the outputs are made from. Each is protected, and narrows `readers` to its own.
  void derive_from_data(const std::vector<std::string>& patterns, const std::string& format);
  /// A checkpoint's folder or a safetensors file.
  void derive_from_weights(const std::string& path);
  void derive_from_checkpoint(const Checkpoint& checkpoint);
  void derive_from_run(const std::string& run);

  void check_file(const std::string& path) const;
  void check_new_run(const std::string& path) const;

  [[nodiscard]] const Readers& readers() const { return readers_; }

 private:
  /// A run's paths are protected where they were recorded, and where they would be had they moved
  /// with that run.
  void protect_inputs(const Job& job, const std::string& run);
  void protect_weights(const std::string& path);
  const DataPattern& protect_data(const std::string& pattern, const std::string& format);

  void check_replaces_nothing(const std::string& path) const;
  void check_outside_runs(const std::string& path) const;
  void check_is_no_data(const std::string& shown, const std::string& file, const char* hint) const;

  std::map<std::string, std::string> files_;  // What each is, by path.
  std::map<std::string, DataPattern> data_;   // By pattern.
  std::set<std::string> runs_;
  std::set<std::string> run_parts_;  // Files and folders, which are walked only for a hard link.
  Readers readers_;
};

}  // namespace edl
