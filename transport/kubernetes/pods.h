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
inline constexpr const char* edl_container_name = "edl";
/// All the objects that one edl command creates have this label, with the same value.
inline constexpr const char* run_label = "edl/run";
/// Where a pod finds the file, mounted from a Secret, that has the job's keys and the address to
/// connect to. `pod_name_variable` is the environment variable that holds the pod's name.
inline constexpr const char* connection_folder = "/edl/keys";
inline constexpr const char* connection_file = "connection";
inline constexpr const char* pod_name_variable = "EDL_POD";

/// "edl-" and a job's name, as a DNS label that leaves room for suffixes. Names that differ stay
/// distinct.
std::string name_for_job(const std::string& job_name);

/// Checks the user's pod template. Throws a UserError if neither it nor the job names a container
/// image, or if a part of it that edl adds to has the wrong type.
void check_template(const Json& pod_template, const ClusterOptions& cluster);

/// A pod's `metadata` and `spec`, from the user's template. `role` is "server", "worker" or
/// "supervisor" (the process that launches the job). The first container runs `edl ARGUMENTS`.
Json pod_for_role(const Json& pod_template, const std::string& role, const ClusterOptions& cluster,
                  const std::vector<std::string>& arguments);

/// Adds a volume, such as `{"emptyDir": {}}`, to a pod that `pod_for_role` returned.
void mount_volume(Json& pod, const std::string& name, const std::string& folder, Json source);
/// Gives edl's container an environment variable that holds a pod field, such as `metadata.name`.
void add_env_from_pod_field(Json& pod, const std::string& name, const std::string& field);

/// An entry for an object's `ownerReferences`. Deleting the named owner deletes that object too.
Json owner_reference(std::string_view api_version, std::string_view kind, const std::string& name,
                     const std::string& uid);

/// A Job that runs nothing, and deletes itself and all that it owns `seconds` after its creation.
Json owner_job(const std::string& name, int64_t seconds, const std::string& image);

/// The Job of `owner_job`, which owns the pods and the Secret of one command.
struct Owner {
  std::string job_name;  // The Job's name, and the value of `run_label`.
  std::string uid;
};

/// The Secret that holds `connection_info`: the keys that secure the job's network connections, and
/// the address that the pods connect to.
Json connection_secret(const Owner& owner, const std::string& connection_info);

/// A pod that runs an agent, which connects to the supervisor and starts a server or a worker.
Json agent_pod(const Json& pod_template, const std::string& role, const ClusterOptions& cluster,
               const Owner& owner, const std::string& name);

/// A rule of an RBAC Role, for one resource.
struct RbacRule {
  std::string group;
  std::string resource;
  std::vector<std::string> verbs;
  bool is_required = true;  // If false, the job starts even without this permission.
};

/// All the permissions that the supervisor uses on the API server.
const std::vector<RbacRule>& supervisor_rights();

/// A request that asks whether the caller may use `verb` on the rule's resource.
Json access_review(const RbacRule& right, const std::string& verb, const std::string& name_space);

}  // namespace edl::kubernetes
