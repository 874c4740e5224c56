// The checks that an agent makes of its host before a job starts. An agent is the process that
// starts and kills a job's processes on one host of a cluster.
#pragma once

#include <string>

#include "core/job/cluster_options.h"
#include "transport/launch/agent.pb.h"

namespace edl {

/// A hash of this binary.
std::string build_digest();

/// A hash of the plug-in libraries at `zoo`, the file or folder that `model.zoo` names.
std::string plugins_digest(const std::string& zoo);

wire::HostInfo host_info();

/// Throws a UserError if this host's limit on open files is too low for the cluster's connections.
void check_open_file_limit(const ClusterOptions& cluster);

struct HostReadiness {
  wire::Prepared prepared;      // The reply to the supervisor, listing the problems found.
  std::string serialized_plan;  // The job's settings, and where this host has its data.
  std::string bind_address;
  bool sees_run_folder = false;  // Whether this host can open the run's checkpoints directly.
};

/// Checks this host and indexes its data for the job in `request`, the supervisor's request. It may
/// take long, and throws nothing: problems are in the result.
HostReadiness prepare_host(const wire::Prepare& request);

}  // namespace edl
