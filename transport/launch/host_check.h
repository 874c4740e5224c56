// What an agent finds out about its host.
#pragma once

#include <string>

#include "core/job/cluster_options.h"
#include "transport/launch/agent.pb.h"

namespace edl {

/// A hash of this binary.
std::string build_digest();

/// A hash of the plug-ins in a zoo, which is a file or a folder.
std::string plugins_digest(const std::string& zoo);

wire::HostInfo host_info();

/// Throws a UserError if a process here may not open as many files as the cluster's links take.
void check_open_file_limit(const ClusterOptions& cluster);

struct HostReadiness {
  wire::Prepared prepared;
  std::string plan_text;  // With the data as it lies on this host.
  std::string bind_address;
  bool sees_run_folder = false;  // Whether checkpoints can be reached without streaming.
};

/// Checks this host and indexes its data, which may take long. It throws nothing: problems are in
/// the result.
HostReadiness prepare_host(const wire::Prepare& order);

}  // namespace edl
