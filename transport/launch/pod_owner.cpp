// Keeps a Kubernetes Job that runs nothing itself but owns the pods that one `edl` process (the
// supervisor) starts, and their Secret, so that deleting the Job deletes them all. The Job also
// deletes itself at its deadline, which `renew` moves to `lifetime_per_renewal` from now.
#include "transport/launch/pod_owner.h"

#include <cmath>
#include <ctime>

#include <absl/strings/match.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "transport/kubernetes/supervisor_job.h"
#include "transport/machine.h"

namespace edl {
namespace {

constexpr const char* supervisor_job_label = "edl/supervisor-job";
constexpr const char* supervisor_uid_label = "edl/supervisor-pod-uid";

/// Unlike the steady clock, this clock runs while the machine sleeps, as the cluster's clock does.
Seconds time_since_boot() {
  timespec now{};
  ::clock_gettime(CLOCK_BOOTTIME, &now);
  return Seconds(now.tv_sec);
}

}  // namespace

PodOwner::PodOwner(const Kubectl& kubectl, const KubernetesOptions& options, std::string name,
                   std::string image, std::string connection_info)
    : kubectl_(kubectl),
      options_(options),
      image_(std::move(image)),
      connection_info_(std::move(connection_info)),
      owner_{.job_name = std::move(name)} {
  start_watcher();
  const std::string problem = create({});
  if (problem.empty()) return;
  kubectl_.run(delete_job_arguments());
  refuse_key("cluster.kubernetes.namespace", "cannot make the pods' Job and Secret: " + problem,
             "");
}

PodOwner::~PodOwner() { kubectl_.run(delete_job_arguments()); }

std::vector<std::string> PodOwner::delete_job_arguments() const {
  return {"delete", "jobs.batch", owner_.job_name, "--wait=false", "--ignore-not-found"};
}

// Starts a shell that deletes the Job when this process dies, which closes the pipe `lifeline_`.
void PodOwner::start_watcher() {
  CommandLine command = kubectl_.command(delete_job_arguments());
  command.program = "/bin/sh";
  command.argv.insert(command.argv.begin(), {"sh", "-c", R"(read -r _; exec "$@")", "edl"});
  Pipe pipe;
  const Descriptor nowhere(::open("/dev/null", O_WRONLY | O_CLOEXEC));
  try {
    watcher_ = std::make_unique<ChildProcess>(
        command,
        Streams{.input = pipe.reader.get(), .output = nowhere.get(), .errors = nowhere.get()});
  } catch (const IoError&) {
    return;  // In an image without a shell, the Job's deadline alone cleans up.
  }
  lifeline_ = std::move(pipe.writer);
}

// Makes the Job and the Secret, which holds `connection_info_`: the address and the keys that the
// pods connect with. Like `renew`, returns the error, or an empty string on success.
std::string PodOwner::create(const std::stop_token& stop) {
  Json job =
      kubernetes::owner_job(owner_.job_name, std::llround(lifetime_per_renewal.count()), image_);
  // If the supervisor runs in a pod, that pod owns this Job in turn, unless `options_` names a
  // namespace or a context: an owner must be in the same namespace as what it owns.
  const std::string pod = environment_text(kubernetes::supervisor_pod_variable);
  const std::string pod_uid = environment_text(kubernetes::supervisor_uid_variable);
  if (!pod.empty() && options_.name_space.empty() && options_.context.empty()) {
    job["metadata"]["ownerReferences"].push_back(
        kubernetes::owner_reference("v1", "Pod", pod, pod_uid));
  }
  // `supervisor_job` is another Job, which runs the supervisor itself inside the cluster. If an
  // earlier supervisor of that Job was killed with its container, it has left behind the Job that
  // owned its pods, so delete such Jobs. Those made from this same pod are spared: `kubectl exec`
  // can start a second `edl` process beside the supervisor.
  if (const std::string supervisor_job = environment_text(kubernetes::supervisor_job_variable);
      !supervisor_job.empty()) {
    job["metadata"]["labels"][supervisor_job_label] = supervisor_job;
    job["metadata"]["labels"][supervisor_uid_label] = pod_uid;
    kubectl_.run({"delete", "jobs.batch", "--wait=false",
                  fmt::format("--selector={}={},{}!={}", supervisor_job_label, supervisor_job,
                              supervisor_uid_label, pod_uid)},
                 "", stop);
  }
  const std::vector<std::string> creation = {"create", "--filename=-", "--validate=false",
                                             "--output=jsonpath={.metadata.uid}"};
  created_at_ = time_since_boot();
  const Kubectl::Result made = kubectl_.run(creation, job.dump(), stop);
  if (!made.ok) return made.cause();
  const kubernetes::Owner owner{.job_name = owner_.job_name, .uid = made.output};
  const Kubectl::Result secret =
      kubectl_.run(creation, kubernetes::connection_secret(owner, connection_info_).dump(), stop);
  if (!secret.ok) return secret.cause();
  owner_ = owner;
  return "";
}

std::string PodOwner::renew(const std::stop_token& stop) {
  if (owner_.uid.empty()) {  // The Job or the Secret is missing.
    kubectl_.run(delete_job_arguments(), "", stop);
    return create(stop);
  }
  const int64_t seconds =
      std::llround((time_since_boot() - created_at_ + lifetime_per_renewal).count());
  const Json patch = {{"spec", {{"activeDeadlineSeconds", seconds}}}};
  const Kubectl::Result result = kubectl_.run(
      {"patch", "jobs.batch", owner_.job_name, "--type=merge", "--patch=" + patch.dump()}, "",
      stop);
  if (result.ok) return "";
  if (!absl::StrContains(result.errors, "(NotFound)")) return result.cause();
  owner_.uid.clear();
  return create(stop);
}

}  // namespace edl
