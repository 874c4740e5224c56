// Builds the Kubernetes objects that run the supervisor (the `edl train` process, which starts and
// watches the others) inside the cluster: a Job, with its permissions, files and storage.
#include "transport/kubernetes/supervisor_job.h"

#include <filesystem>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/base/text.h"
#include "core/s3/s3.h"
#include "transport/kubernetes/pods.h"

namespace edl::kubernetes {
namespace {

constexpr const char* default_run_root = "/edl/runs";  // Used when `--run-dir` is left out.
constexpr const char* claim_size = "10Gi";
constexpr int image_group = 65532;  // The group id that edl's container image runs as.
constexpr int seconds_for_last_checkpoint = 120;

/// Whether the supervisor's pod has `folder` on a volume that outlives the pod.
bool outlives_pod(const SupervisorSetup& setup, const std::string& folder) {
  const Json spec = pod_for_role(setup.pod_template, "supervisor", setup.job.cluster, {})["spec"];
  const auto as_folder = [](const std::string& path) {
    return (std::filesystem::path(path) / "").lexically_normal().string();
  };
  std::string deepest;
  std::string volume_name;
  for (const Json& mount : spec["containers"][0].value("volumeMounts", Json::array())) {
    const std::string path = as_folder(mount.value("mountPath", ""));
    if (!as_folder(folder).starts_with(path) || path.size() <= deepest.size()) continue;
    deepest = path;
    volume_name = mount.value("name", "");
  }
  for (const Json& volume : spec.value("volumes", Json::array())) {
    if (volume.value("name", "") != volume_name) continue;
    // A volume with nothing but its name is an `emptyDir`.
    return volume.size() > 1 && !volume.contains("emptyDir") && !volume.contains("ephemeral");
  }
  return false;
}

void expect_run_to_outlive_pod(const SupervisorSetup& setup) {
  const auto complaint = [](const std::string& folder) {
    return "`" + printable(folder) + "` is on no volume that outlives the supervisor's pod";
  };
  const std::string hint = "mount one there in `cluster.kubernetes.pod_template`, or ";
  const std::string& mirror = setup.job.checkpoint.mirror;
  if (!mirror.empty() && !is_s3(mirror) && !outlives_pod(setup, mirror)) {
    refuse_key("checkpoint.mirror", "the mirror " + complaint(mirror), hint + "mirror to S3");
  }
  if (mirror.empty() && !setup.run_folder.empty() && !outlives_pod(setup, setup.run_folder)) {
    throw command_error("the run's folder " + complaint(setup.run_folder),
                        hint + "leave `--run-dir` out to get a volume claim for the run");
  }
}

Json role_rules() {
  Json rules = Json::array();
  for (const RbacRule& right : supervisor_rights()) {
    rules.push_back({{"apiGroups", Json::array({right.group})},
                     {"resources", Json::array({right.resource})},
                     {"verbs", right.verbs}});
  }
  return rules;
}

/// A lost pod is replaced without limit, and a user's mistake fails the Job at once. edl exits with
/// 143 after SIGTERM, and with 2 after a user's mistake.
Json pod_failure_policy() {
  return Json::parse(R"({"rules": [
    {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
    {"action": "Ignore", "onExitCodes": {"containerName": "edl", "operator": "In", "values": [143]}},
    {"action": "FailJob", "onExitCodes": {"containerName": "edl", "operator": "In", "values": [2]}}
  ]})");
}

class SupervisorObjects {
 public:
  explicit SupervisorObjects(const SupervisorSetup& setup)
      : setup_(setup), name_(name_for_job(setup.job.name)) {
    const std::string run =
        setup.run_folder.empty() ? fmt::format("{}/{}", default_run_root, name_) : setup.run_folder;
    const std::string job = fmt::format("{}/{}", job_folder, job_file);
    pod_ = pod_for_role(setup.pod_template, "supervisor", setup.job.cluster,
                        {"train", job, "--run-dir=" + run, "--resume"});
    add_rights();
    add_files();
    if (setup.run_folder.empty()) add_run_volume();
    add_job();
  }

  [[nodiscard]] const Json& all() const { return objects_; }

 private:
  void add(std::string_view api_version, std::string_view kind, const Json& body) {
    Json object = {{"apiVersion", api_version}, {"kind", kind}, {"metadata", {{"name", name_}}}};
    const std::string& name_space = setup_.job.cluster.kubernetes.name_space;
    if (!name_space.empty()) object["metadata"]["namespace"] = name_space;
    object.update(body);
    objects_.push_back(std::move(object));
  }

  void add_rights() {
    constexpr const char* rbac = "rbac.authorization.k8s.io";
    Json& spec = pod_["spec"];
    if (spec.emplace("serviceAccountName", name_).second)
      add("v1", "ServiceAccount", Json::object());
    spec["automountServiceAccountToken"] = true;
    const Json account = {{"kind", "ServiceAccount"}, {"name", spec["serviceAccountName"]}};
    add(fmt::format("{}/v1", rbac), "Role", {{"rules", role_rules()}});
    add(fmt::format("{}/v1", rbac), "RoleBinding",
        {{"subjects", Json::array({account})},
         {"roleRef", {{"apiGroup", rbac}, {"kind", "Role"}, {"name", name_}}}});
  }

  // Mounts the job file and the files that go with it. A ConfigMap's key cannot hold a slash, so a
  // nested file gets a made-up key, and `items` maps each key to the file's path.
  void add_files() {
    Json data;
    Json items;
    for (const auto& [path, text] : setup_.files) {
      const bool is_nested = path.find('/') != std::string::npos;
      const std::string key = is_nested ? fmt::format("file-{}", items.size()) : path;
      data[key] = text;
      items.push_back({{"key", key}, {"path", path}});
    }
    add("v1", "ConfigMap", {{"data", data}});
    mount_volume(pod_, "edl-job", job_folder, {{"configMap", {{"name", name_}, {"items", items}}}});
  }

  void add_run_volume() {
    // The mirror, a copy of the checkpoints elsewhere, outlives the pod, so this volume need not.
    if (!setup_.job.checkpoint.mirror.empty()) {
      mount_volume(pod_, "edl-runs", default_run_root, {{"emptyDir", Json::object()}});
      return;
    }
    add("v1", "PersistentVolumeClaim",
        {{"spec",
          {{"accessModes", Json::array({"ReadWriteOnce"})},
           {"resources", {{"requests", {{"storage", claim_size}}}}}}}});
    mount_volume(pod_, "edl-runs", default_run_root,
                 {{"persistentVolumeClaim", {{"claimName", name_}}}});
    // Without `fsGroup`, only root may write to a new volume.
    pod_["spec"]["securityContext"].emplace("fsGroup", image_group);
    pod_["spec"]["securityContext"].emplace("fsGroupChangePolicy", "OnRootMismatch");
  }

  void add_job() {
    // These environment variables tell the supervisor its own pod and Job.
    add_env_from_pod_field(pod_, supervisor_pod_variable, "metadata.name");
    add_env_from_pod_field(pod_, supervisor_uid_variable, "metadata.uid");
    add_env_from_pod_field(pod_, supervisor_job_variable, "metadata.labels['job-name']");
    Json& spec = pod_["spec"];
    spec.emplace("terminationGracePeriodSeconds", seconds_for_last_checkpoint);
    // As a container's first process, edl would ignore SIGTERM while it imports the data.
    spec.emplace("shareProcessNamespace", true);
    add("batch/v1", "Job",
        {{"spec", {{"podFailurePolicy", pod_failure_policy()}, {"template", pod_}}}});
  }

  const SupervisorSetup& setup_;
  std::string name_;
  Json pod_;
  Json objects_ = Json::array();
};

}  // namespace

Json supervisor_objects(const SupervisorSetup& setup) {
  expect_run_to_outlive_pod(setup);
  return SupervisorObjects(setup).all();
}

}  // namespace edl::kubernetes
