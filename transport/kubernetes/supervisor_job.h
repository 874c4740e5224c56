// The objects that run a job's supervisor inside the cluster.
#pragma once

#include <map>
#include <string>

#include "core/base/json.h"
#include "core/job/job.h"

namespace edl::kubernetes {

/// Where the supervisor's pod has `SupervisorSetup::files`.
inline constexpr const char* job_folder = "/edl/job";
inline constexpr const char* job_file = "job.toml";
/// The variables that tell a supervisor of its own pod, and of the Job that made it.
inline constexpr const char* supervisor_pod_variable = "EDL_SUPERVISOR_POD";
inline constexpr const char* supervisor_uid_variable = "EDL_SUPERVISOR_POD_UID";
inline constexpr const char* supervisor_job_variable = "EDL_SUPERVISOR_JOB";

struct SupervisorSetup {
  const Job& job;
  const Json& pod_template;
  std::map<std::string, std::string> files;  // The text of each, by its path below `job_folder`.
  /// Empty for a folder of its own: in the pod if the job has a mirror, and else in a new claim.
  std::string run_folder;
};

/// The objects, in the order of their creation. Throws a UserError if the run would be lost with
/// the supervisor's pod.
Json supervisor_objects(const SupervisorSetup& setup);

}  // namespace edl::kubernetes
