// Builds the Kubernetes manifests of a job. A pod's role is supervisor, server or worker. The
// `Owner` is a Job that runs nothing and owns the pods and the Secret of one `edl` command, so that
// Kubernetes deletes them when that Job expires. Their `run_label` holds that Job's name.
#include "transport/kubernetes/pods.h"

#include <algorithm>
#include <set>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/base/hash.h"
#include "core/base/text.h"

namespace edl::kubernetes {
namespace {

constexpr const char* role_label = "edl/role";

bool is_named_for_a_role(const Json& container) {
  const Json name = container.value("name", Json());
  return name == "supervisor" || name == "server" || name == "worker";
}

/// Kubernetes expands `$(NAME)` in a command, and reads `$$` as `$`.
std::string without_expansion(const std::string& word) {
  return absl::StrReplaceAll(word, {{"$", "$$"}});
}

/// Refuses a `value` whose JSON types differ from those of the example `shape`. Every item of a
/// list must match the first item of the example's list.
void check_shape(const Json& value, const Json& shape, const std::string& where) {
  if (value.type() != shape.type()) {
    const char* container = shape.is_array() ? "a list" : "a map";
    refuse_key("cluster.kubernetes.pod_template",
               fmt::format("in the pod template, {} must be {}", backticked(where),
                           shape.is_string() ? "text" : container),
               "write it as in the manifest of any Pod");
  }
  if (shape.is_array()) {
    for (const Json& item : value) check_shape(item, shape.front(), where + "[]");
  } else if (shape.is_object()) {
    const std::string prefix = where.empty() ? "" : where + ".";
    for (const auto& [key, part] : shape.items()) {
      if (value.contains(key)) check_shape(value[key], part, prefix + key);
    }
  }
}

/// The containers of a role's pod: the template's container that is named for the role, or else its
/// first container, and then its sidecars.
Json containers_for(const Json& in_template, const std::string& role) {
  if (in_template.empty()) return Json::array({Json::object()});
  const auto own = std::find_if(in_template.begin(), in_template.end(), [&](const Json& container) {
    return container.value("name", "") == role;
  });
  Json containers = Json::array({own == in_template.end() ? in_template.front() : *own});
  std::copy_if(in_template.begin() + 1, in_template.end(), std::back_inserter(containers),
               [](const Json& container) { return !is_named_for_a_role(container); });
  return containers;
}

/// Drops the volumes that no container of this pod uses. A volume meant for another role could tie
/// this pod to that role's node.
void drop_unused_volumes(Json& spec) {
  std::set<std::string> used;
  for (const char* containers : {"containers", "initContainers"}) {
    for (const Json& container : spec.value(containers, Json::array())) {
      for (const char* uses : {"volumeMounts", "volumeDevices"}) {
        for (const Json& use : container.value(uses, Json::array())) {
          used.insert(use.value("name", ""));
        }
      }
    }
  }
  if (!spec.contains("volumes")) return;
  std::erase_if(spec["volumes"].get_ref<Json::array_t&>(),
                [&](const Json& volume) { return !used.contains(volume.value("name", "")); });
}

void add_to_owner(Json& metadata, const Owner& owner, const std::string& name) {
  metadata["name"] = name;
  metadata["labels"][run_label] = owner.job_name;
  metadata["ownerReferences"] =
      Json::array({owner_reference("batch/v1", "Job", owner.job_name, owner.uid)});
}

/// The name includes the owner's uid, since an expired owner's Secret may still exist when the next
/// owner of the same name is made.
std::string secret_name(const Owner& owner) { return owner.job_name + "-" + owner.uid; }

Json anti_affinity_to_servers(const Owner& owner) {
  const Json servers = {{"matchLabels", {{run_label, owner.job_name}, {role_label, "server"}}}};
  const Json term = {{"labelSelector", servers}, {"topologyKey", "kubernetes.io/hostname"}};
  constexpr int highest_weight = 100;
  return {{"preferredDuringSchedulingIgnoredDuringExecution",
           Json::array({{{"weight", highest_weight}, {"podAffinityTerm", term}}})}};
}

}  // namespace

// Makes a DNS label from the name of an edl job. A hash keeps names distinct if letters were lost.
std::string name_for_job(const std::string& job_name) {
  constexpr size_t kept_letters = 20;
  constexpr size_t hash_digits = 6;
  std::string label = "edl-";
  for (const char letter : job_name.substr(0, kept_letters)) {
    if (absl::ascii_isalnum(letter)) {
      label += absl::ascii_tolower(letter);
    } else if (!label.ends_with('-')) {
      label += '-';
    }
  }
  if (label.ends_with('-')) label.pop_back();
  if (label == "edl-" + job_name) return label;
  return label + "-" + fmt::format("{:016x}", hash_text(job_name)).substr(0, hash_digits);
}

void check_template(const Json& pod_template, const ClusterOptions& cluster) {
  Json shape = Json::parse(R"({
    "metadata": {"labels": {}, "annotations": {}},
    "spec": {"affinity": {}, "securityContext": {}, "serviceAccountName": "",
             "volumes": [{"name": ""}],
             "containers": [{"name": "", "image": "", "env": [{}], "volumeDevices": [{"name": ""}],
                             "volumeMounts": [{"name": "", "mountPath": ""}]}]}})");
  shape["spec"]["initContainers"] = Json(shape["spec"]["containers"]);
  check_shape(pod_template, shape, "");
  for (const char* role : {"supervisor", "server", "worker"}) {
    if (pod_for_role(pod_template, role, cluster, {})["spec"]["containers"][0].contains("image")) {
      continue;
    }
    refuse_key("cluster.launcher", "the job names no image for its pods",
               "set `cluster.kubernetes.image` to one that holds this same `edl`");
  }
}

Json pod_for_role(const Json& pod_template, const std::string& role, const ClusterOptions& cluster,
                  const std::vector<std::string>& arguments) {
  Json metadata = Json::object();
  const Json from_template = pod_template.value("metadata", Json::object());
  for (const char* key : {"labels", "annotations"}) {
    if (from_template.contains(key)) metadata[key] = from_template[key];
  }
  metadata["labels"]["app.kubernetes.io/managed-by"] = "edl";
  metadata["labels"][role_label] = role;

  Json spec = pod_template.value("spec", Json::object());
  spec["containers"] = containers_for(spec.value("containers", Json::array()), role);
  spec["restartPolicy"] = "Never";
  drop_unused_volumes(spec);

  Json& container = spec["containers"][0];
  container["name"] = edl_container_name;
  if (!cluster.kubernetes.image.empty()) container["image"] = cluster.kubernetes.image;
  container["command"] =
      Json::array({without_expansion(cluster.edl_path.empty() ? "edl" : cluster.edl_path)});
  container["args"] = Json::array();
  for (const std::string& word : arguments) container["args"].push_back(without_expansion(word));
  // This policy puts a failed container's last output in the pod's status, where it can be read
  // without the permission to read logs.
  container["terminationMessagePolicy"] = "FallbackToLogsOnError";
  return {{"metadata", std::move(metadata)}, {"spec", std::move(spec)}};
}

void mount_volume(Json& pod, const std::string& name, const std::string& folder, Json source) {
  source["name"] = name;
  pod["spec"]["volumes"].push_back(std::move(source));
  pod["spec"]["containers"][0]["volumeMounts"].push_back({{"name", name}, {"mountPath", folder}});
}

void add_env_from_pod_field(Json& pod, const std::string& name, const std::string& field) {
  pod["spec"]["containers"][0]["env"].push_back(
      {{"name", name}, {"valueFrom", {{"fieldRef", {{"fieldPath", field}}}}}});
}

Json owner_reference(std::string_view api_version, std::string_view kind, const std::string& name,
                     const std::string& uid) {
  return {{"apiVersion", api_version}, {"kind", kind}, {"name", name}, {"uid", uid}};
}

Json owner_job(const std::string& name, int64_t seconds, const std::string& image) {
  // The Job never makes a pod, but a cluster's policies may still check its template.
  const Json confined = Json::parse(R"({
    "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "runAsNonRoot": true,
    "seccompProfile": {"type": "RuntimeDefault"}})");
  const Json container = {
      {"name", edl_container_name}, {"image", image}, {"securityContext", confined}};
  const Json pod = {{"restartPolicy", "Never"}, {"containers", Json::array({container})}};
  return {{"apiVersion", "batch/v1"},
          {"kind", "Job"},
          {"metadata", {{"name", name}, {"labels", {{run_label, name}}}}},
          {"spec",
           {{"parallelism", 0},
            {"activeDeadlineSeconds", seconds},
            {"ttlSecondsAfterFinished", 0},
            {"template", {{"spec", pod}}}}}};
}

// `connection_info` holds the address that the pods connect to, and the keys for the connections.
Json connection_secret(const Owner& owner, const std::string& connection_info) {
  Json secret = {{"apiVersion", "v1"},
                 {"kind", "Secret"},
                 {"immutable", true},
                 {"data", {{connection_file, absl::Base64Escape(connection_info)}}}};
  add_to_owner(secret["metadata"], owner, secret_name(owner));
  return secret;
}

// The pod runs an agent (`edl role pod`), which connects to the supervisor and starts a server or a
// worker.
Json agent_pod(const Json& pod_template, const std::string& role, const ClusterOptions& cluster,
               const Owner& owner, const std::string& name) {
  Json pod = {{"apiVersion", "v1"}, {"kind", "Pod"}};
  pod.update(pod_for_role(pod_template, role, cluster, {"role", "pod"}));
  add_to_owner(pod["metadata"], owner, name);
  mount_volume(pod, "edl-keys", connection_folder,
               {{"secret", {{"secretName", secret_name(owner)}}}});
  add_env_from_pod_field(pod, pod_name_variable, "metadata.name");
  Json& spec = pod["spec"];
  spec.emplace("automountServiceAccountToken", false);
  if (role == "server")
    spec["affinity"].emplace("podAntiAffinity", anti_affinity_to_servers(owner));
  return pod;
}

const std::vector<RbacRule>& supervisor_rights() {
  static const std::vector<RbacRule> rights = {
      {.group = "", .resource = "pods", .verbs = {"create", "list", "delete"}},
      {.group = "", .resource = "secrets", .verbs = {"create"}},
      {.group = "batch", .resource = "jobs", .verbs = {"create", "get", "patch", "delete"}},
      // A supervisor that itself runs in the cluster deletes the owner Jobs of its predecessors.
      {.group = "batch", .resource = "jobs", .verbs = {"list"}, .is_required = false},
      // Only an event tells why a volume cannot be mounted.
      {.group = "", .resource = "events", .verbs = {"list"}, .is_required = false}};
  return rights;
}

Json access_review(const RbacRule& right, const std::string& verb, const std::string& name_space) {
  const Json request = {{"group", right.group},
                        {"resource", right.resource},
                        {"verb", verb},
                        {"namespace", name_space}};
  return {{"apiVersion", "authorization.k8s.io/v1"},
          {"kind", "SelfSubjectAccessReview"},
          {"spec", {{"resourceAttributes", request}}}};
}

}  // namespace edl::kubernetes
