// What a pod's status, as the API server reports it, means to a job.
#pragma once

#include <cstdint>
#include <string>

#include "core/base/json.h"

namespace edl::kubernetes {

struct PodState {
  enum class Stage : uint8_t {
    starting,
    pending,  // It waits for the cluster: for a node, a quota, a volume or the API server.
    stuck,    // It waits for what only the user can mend, unless that is a passing fault.
    refused,  // It can never start.
    running,
    failed,     // Its container has ended by itself.
    disrupted,  // Deleted, evicted or preempted.
  };

  Stage stage = Stage::starting;
  /// Follows "the pod": "was evicted", "cannot get its image". Empty while all is well.
  std::string cause;
  std::string hint;

  std::string node;
  bool has_cpu_limit = false;
  int64_t requested_cores = 0;  // Rounded up, and 0 without a request.
};

/// `warning` is the message of the pod's newest Warning event, if one is known.
PodState state_of_pod(const Json& pod, const std::string& warning);

/// For a pod that `kubectl create` did not make, from that command's stderr.
PodState state_of_unmade_pod(const std::string& name, const std::string& errors);

}  // namespace edl::kubernetes
