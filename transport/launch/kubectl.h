#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "core/base/json.h"
#include "core/job/cluster_options.h"
#include "transport/launch/child_process.h"

namespace edl {

/// Runs the user's kubectl with the job's context and namespace. In a pod without a kubeconfig,
/// kubectl takes the pod's service account.
class Kubectl {
 public:
  struct Result {
    bool ok = false;
    std::string output;
    std::string errors;  // Never empty after a failure.

    /// The last line of `errors`, which tells why the command failed.
    [[nodiscard]] std::string cause() const;
  };

  explicit Kubectl(const KubernetesOptions& options);

  [[nodiscard]] CommandLine command(const std::vector<std::string>& arguments) const;
  /// Waits for the command, but not past a time limit or a request to stop.
  // NOLINTNEXTLINE(modernize-use-nodiscard): a caller that only cleans up ignores failure.
  Result run(const std::vector<std::string>& arguments, const std::string& input = "",
             const std::stop_token& stop = {}) const;

  /// Throws unless the API server answers, and grants every permission needed to run a job's pods.
  void expect_permissions() const;
  /// This host's address on its route to the cluster.
  [[nodiscard]] std::string own_address() const;

 private:
  /// The kubeconfig's value at a JSONPath, for the context in use. Empty if there is none.
  [[nodiscard]] std::string setting(const std::string& path) const;
  /// The namespace that kubectl's commands act in.
  [[nodiscard]] std::string name_space() const;

  std::string name_space_;          // Empty unless the job names one.
  std::vector<std::string> words_;  // The start of every command line: `kubectl` and its flags.
};

/// The job's pod template, or an empty object if it has none. kubectl parses a YAML template,
/// locally, so that it is read exactly as Kubernetes would read it. Throws a UserError.
Json read_pod_template(const ClusterOptions& cluster);

}  // namespace edl
