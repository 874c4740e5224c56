// transport/kubernetes: the objects that edl gives to Kubernetes, and what it reads from those that
// come back. It turns JSON into JSON, and touches no file, process or socket.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/base/json.h"
#include "core/job/cluster_options.h"

namespace edl::kubernetes {

/// The container that runs edl, in every pod.
inline constexpr const char* own_container = "edl";
/// Every object of one command has this label, with one value.
inline constexpr const char* run_label = "edl/run";
/// Where a pod finds the file of its Secret, and the variable that holds the pod's name.
inline constexpr const char* connection_folder = "/edl/keys";
inline constexpr const char* connection_file = "connection";
inline constexpr const char* pod_name_variable = "EDL_POD";

/// "edl-" and a job's name, as a DNS label that leaves room for endings. Names that differ stay
/// distinct.
std::string name_for_job(const std::string& job_name);

/// Throws a UserError if the job names no image, and the template does not either, or if a part of
/// the template that edl adds to has the wrong type.
void check_template(const Json& pod_template, const ClusterOptions& cluster);

/// A pod's `metadata` and `spec`, from the user's template. `role` is "supervisor", "server" or
/// "worker". The first container is edl's, and runs `edl ARGUMENTS`.
Json pod_for_role(const Json& pod_template, const std::string& role, const ClusterOptions& cluster,
                  const std::vector<std::string>& arguments);

/// Adds a volume, such as `{"emptyDir": {}}`, to a pod of `pod_for_role`.
void mount_volume(Json& pod, const std::string& name, const std::string& folder, Json source);
/// Gives edl's container a variable with a field of its pod, such as `metadata.name`.
void add_field_variable(Json& pod, const std::string& name, const std::string& field);

/// A reference to the object whose deletion deletes the one that holds the reference.
Json owner_reference(std::string_view api_version, std::string_view kind, const std::string& name,
                     const std::string& uid);

/// A Job that runs nothing, and deletes itself and all that it owns `seconds` after its creation.
Json owner_job(const std::string& run, int64_t seconds, const std::string& image);

/// The Job of `owner_job`, which owns the pods and the Secret of one command.
struct Owner {
  std::string run;  // The Job's name, and the value of `run_label`.
  std::string uid;
};

/// The Secret that holds `connection_info`: the links' keys, and the endpoint at which pods dial
/// in.
Json connection_secret(const Owner& owner, const std::string& connection_info);

/// The pod of a server's or a worker's agent.
Json agent_pod(const Json& pod_template, const std::string& role, const ClusterOptions& cluster,
               const Owner& owner, const std::string& name);

/// A rule of a Role, for one resource.
struct Right {
  std::string group;
  std::string resource;
  std::vector<std::string> verbs;
  bool is_required = true;
};

/// All that a supervisor asks of the API server.
const std::vector<Right>& supervisor_rights();

/// Asks whether the caller may use `verb` on the right's resource.
Json access_review(const Right& right, const std::string& verb, const std::string& name_space);

}  // namespace edl::kubernetes
