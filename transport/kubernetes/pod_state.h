// What a pod's status, as the API server reports it, means to a job.
#pragma once

#include <cstdint>
#include <string>

#include "core/base/json.h"

namespace edl::kubernetes {

struct PodState {
  enum class Stage : uint8_t {
    starting,
    pending,  // The pod waits for a node, a quota, a volume or the API server.
    stuck,    // The pod lacks something, such as its image, that the user probably must supply.
    refused,  // The pod can never start.
    running,
    failed,     // The pod's container has ended by itself.
    disrupted,  // Deleted, evicted or preempted.
  };

  Stage stage = Stage::starting;
  /// Completes a sentence that begins "the pod", as in "was evicted". Empty while all is well.
  std::string cause;
  std::string hint;  // Advice for the user.

  std::string node;
  bool has_cpu_limit = false;
  int64_t requested_cores = 0;  // The CPU request, rounded up, or 0 if there is none.
};

/// `warning` is the message of the pod's newest Warning event, if one is known.
PodState state_of_pod(const Json& pod, const std::string& warning);

/// The state of a pod that `kubectl create` failed to make. `errors` is that command's stderr.
PodState state_of_unmade_pod(const std::string& name, const std::string& errors);

}  // namespace edl::kubernetes
