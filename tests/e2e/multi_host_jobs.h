// Jobs that run on several hosts, and the same jobs on one host to compare them with.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tests/e2e/harness.h"
#include "tests/e2e/test_hosts.h"

namespace edl::test {

/// A model with tables, in a job that never ends by itself. Its last table is [cluster].
constexpr std::string_view endless_deepfm_job = R"([model]
def = "deepfm"
params = "hidden=[16];embedding_dim=4"

[data]
train = "synthetic:20000"

[train]
minibatch_size = 4
grads_to_wait = 3
epochs = 100000

[cluster]
threads = 1
)";

/// A workspace whose job is `job.toml`, and whose run is `run`.
class MultiHostWorkspace : public Workspace {
 public:
  /// Null until the run has a supervisor that answers.
  virtual Json status();
  /// The hosts of the live processes with that role, sorted.
  std::vector<std::string> hosts_of(std::string_view role);
  /// A condition that holds once the run is `steps` further than at the condition's first call.
  std::function<bool()> advances_by(int64_t steps);

  /// Requires that the job, with one worker on this host alone, has the same weights at the same
  /// version.
  void check_local_digest(const Json& outcome);

  MultiHostWorkspace() = default;
  virtual ~MultiHostWorkspace() = default;
};

/// A workspace with test hosts that run sshd. None of them sees this folder.
class SshWorkspace : private NeedsTestHosts, public MultiHostWorkspace {
 public:
  /// The rig `ssh` has three hosts. The rig `jump` has 25, with node1 as jump host for the rest.
  explicit SshWorkspace(std::string_view rig = "ssh");

  /// Writes `job.toml` for ssh. `cluster` holds more keys for [cluster].
  void write_job(std::string_view cluster, std::string_view job = endless_deepfm_job);
  /// Writes a file at the same path on `host`, and on no other.
  void write_on(const std::string& host, const std::string& name, std::string_view content);
  void write_everywhere(const std::string& name, std::string_view content);
  /// Where this process finds what `host` has as `path(name)`.
  [[nodiscard]] std::string path_on(const std::string& host, const std::string& name);

  [[nodiscard]] Running start_training(const std::string& options = "");
  /// Waits until that many workers are live, and steps have been applied since.
  void await_workers(Running& training, size_t workers);
  /// Ends the run with `edl stop`, and requires the local run's digest.
  Json stop_and_compare(Running& training);
  void await_no_processes() const;

  [[nodiscard]] TestHosts& hosts() { return hosts_; }

 private:
  TestHosts hosts_;
};

}  // namespace edl::test
