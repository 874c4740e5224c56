// The Kubernetes objects that run a job's supervisor, the process that starts and watches the job's
// other processes, inside the cluster.
#pragma once

#include <map>
#include <string>

#include "core/base/json.h"
#include "core/job/job.h"

namespace edl::kubernetes {

/// Where `SupervisorSetup::files` are mounted in the supervisor's pod.
inline constexpr const char* job_folder = "/edl/job";
inline constexpr const char* job_file = "job.toml";
/// The environment variables that identify a supervisor's pod, and the Kubernetes Job that made it.
inline constexpr const char* supervisor_pod_variable = "EDL_SUPERVISOR_POD";
inline constexpr const char* supervisor_uid_variable = "EDL_SUPERVISOR_POD_UID";
inline constexpr const char* supervisor_job_variable = "EDL_SUPERVISOR_JOB";

struct SupervisorSetup {
  const Job& job;
  const Json& pod_template;
  std::map<std::string, std::string> files;  // Each file's text, by its path below `job_folder`.
  /// The training run's output folder. If empty, the run gets a new volume: an emptyDir if the job
  /// copies its checkpoints to a `checkpoint.mirror`, and otherwise a PersistentVolumeClaim.
  std::string run_folder;
};

/// Returns the objects in the order in which to create them. Throws a UserError if the run's files
/// would be lost with the supervisor's pod.
Json supervisor_objects(const SupervisorSetup& setup);

}  // namespace edl::kubernetes
