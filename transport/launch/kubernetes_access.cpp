#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "transport/launch/host_access.h"
#include "transport/launch/pod_link.h"

namespace edl {
namespace {

/// Runs a job on Kubernetes. Each host, which holds one server or worker, is a pod, and a lost pod
/// is replaced by a new one. Each pod's agent, which starts the processes there, dials in to
/// `port_`.
class KubernetesAccess final : public HostAccess {
 public:
  KubernetesAccess(const Job& job, uint64_t run, const wire::LinkKeys& keys)
      : cluster_(job.cluster),
        kubectl_(cluster_.kubernetes),
        pod_template_(read_pod_template(cluster_)),
        pod_prefix_(fmt::format("{}-{:08x}", kubernetes::name_for_job(job.name),
                                static_cast<uint32_t>(run))),
        keys_(keys) {
    kubectl_.expect_permissions();
  }

  [[nodiscard]] std::vector<HostOptions> hosts() const override {
    return pod_hosts(cluster_.is_allreduce() ? 0 : cluster_.servers, cluster_.workers);
  }

  [[nodiscard]] std::optional<std::string> address_for_dial_back() const override {
    return kubectl_.own_address();
  }

  void listen(const std::string& address, const Poller& poller) override {
    poller.add_reader(port_.emplace(keys_, address, cluster_.ports).descriptor());
    wire::ConnectionInfo connection_info;
    *connection_info.mutable_keys() = keys_;
    connection_info.set_endpoint(port_->endpoint());
    keeper_.emplace(kubectl_, cluster_, pod_template_, pod_prefix_,
                    connection_info.SerializeAsString());
  }

  [[nodiscard]] std::unique_ptr<AgentLink> connect(const std::string& host, Seconds timeout,
                                                   const Poller& /*poller*/) override {
    // A pod on a lost node keeps its name for a long time, so each attempt uses a new name.
    Attempt& attempt = attempts_[host];
    attempt.pod = fmt::format("{}-{}-{}", pod_prefix_, host, attempt.number++);
    const std::string role = host.substr(0, host.find('-'));
    return std::make_unique<PodLink>(attempt.pod, role, *keeper_, *port_, timeout);
  }

  /// Any number of agents may be starting at once.
  [[nodiscard]] int64_t logins_at_once() const override { return INT64_MAX; }

  [[nodiscard]] std::string hint_for_failed_agent(const std::string& /*host*/,
                                                  int /*status*/) const override {
    return "make the image from this build with `scripts/image`, or run the supervisor in the "
           "image too, with `edl kubernetes`";
  }

  /// A pod's address is the one that its agent has `reported`.
  [[nodiscard]] std::string address_of(const std::string& /*host*/,
                                       const std::string& reported) const override {
    return reported;
  }

  /// `usable` is the cores that the pod's agent sees. Without a CPU limit that is all the cores of
  /// the node, which other pods share.
  [[nodiscard]] int64_t cores_of(const std::string& host, int64_t usable) const override {
    const kubernetes::PodState state = keeper_->state(attempts_.at(host).pod);
    if (state.has_cpu_limit) return usable;
    if (state.requested_cores > 0) return std::min(usable, state.requested_cores);
    return usable / std::max<int64_t>(1, keeper_->workers_on(state.node));
  }

  /// The pods belong to a Kubernetes Job with a deadline, which each renewal moves forward.
  [[nodiscard]] std::optional<Diagnostic> take_warning() override {
    const std::string problem = keeper_->take_renewal_problem();
    if (problem.empty()) return std::nullopt;
    return Diagnostic{
        .code = "pods_not_renewed",
        .message = "cannot renew the Job that owns the pods: " + problem,
        .hint = fmt::format("edl keeps trying; after {} s without a renewal, Kubernetes deletes "
                            "the pods",
                            PodOwner::lifetime_per_renewal.count())};
  }

 private:
  struct Attempt {
    std::string pod;
    int64_t number = 0;
  };

  const ClusterOptions& cluster_;
  Kubectl kubectl_;
  Json pod_template_;
  std::string pod_prefix_;      // The job's name and the run's id, which start every pod's name.
  const wire::LinkKeys& keys_;  // The keys that secure the connections.
  std::optional<DialInPort> port_;
  std::optional<PodKeeper> keeper_;  // Creates, polls and deletes the pods.
  std::map<std::string, Attempt> attempts_;
};

}  // namespace

std::unique_ptr<HostAccess> make_kubernetes_access(const Job& job, uint64_t run,
                                                   const wire::LinkKeys& keys) {
  return std::make_unique<KubernetesAccess>(job, run, keys);
}

}  // namespace edl
