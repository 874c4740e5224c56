#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <nlohmann/json.hpp>

#include "transport/kubernetes/pod_state.h"
#include "transport/launch/pod_owner.h"

namespace edl {

/// Makes, watches and deletes the Kubernetes pods of one `edl` command. A background thread talks
/// to the API server, so only the constructor and the destructor block on that server.
///
/// The pods' owner is a Kubernetes Job that runs nothing. Unless its deadline is renewed, it
/// deletes itself and the pods, so that no pod is left behind if this host is lost.
class PodKeeper {
 public:
  /// `run` names the Job that owns the pods. `connection_info`, the address and keys with which
  /// the pods connect to this process, goes into their Secret. Throws a UserError.
  PodKeeper(const Kubectl& kubectl, const ClusterOptions& cluster, Json pod_template,
            const std::string& run, std::string connection_info);
  /// Deletes everything, and waits a few seconds for the pods to go.
  ~PodKeeper();

  /// Makes a pod, which is watched. `role` is "worker", "server" or "replica" (a standby server).
  void add(const std::string& pod, const std::string& role);
  void remove(const std::string& pod);
  /// The API server is polled for the pods' states only while some pod is watched.
  void set_watched(const std::string& pod, bool watched);

  [[nodiscard]] kubernetes::PodState state(const std::string& pod) const;
  [[nodiscard]] int64_t workers_on(const std::string& node) const;
  /// Returns the error once when renewals of the Job's deadline begin to fail, and else "".
  [[nodiscard]] std::string take_renewal_problem();

 private:
  using Clock = std::chrono::steady_clock;

  struct Pod {
    std::string role;
    kubernetes::PodState state;
    bool is_watched = true;
    bool was_made = false;
    Clock::time_point due;  // When to try to make the pod. Once made, when it was made.
  };

  struct PodToCreate {
    std::string name;
    std::string role;
  };

  /// The background thread's loop.
  void keep(const std::stop_token& stop);
  void renew_owner(const std::stop_token& stop);
  void delete_removed(const std::stop_token& stop);
  /// The pods whose creation is due.
  [[nodiscard]] std::vector<PodToCreate> unmade() const;
  /// Asks the API server to make the pods listed in `orders`.
  void create(const std::vector<PodToCreate>& orders, const std::stop_token& stop);
  [[nodiscard]] bool is_listing_due() const;
  /// Polls the API server for the pods' states.
  void list(const std::stop_token& stop);
  /// The newest warning event of each pod, if any pod has been slow to start.
  [[nodiscard]] std::map<std::string, std::string> read_warnings(const std::stop_token& stop) const;

  const Kubectl& kubectl_;
  const ClusterOptions& cluster_;
  Json template_;
  std::string selector_;  // The kubectl flag that selects this run's pods.

  // While the background thread runs, only it uses the next five fields.
  std::optional<PodOwner> owner_;
  Clock::time_point renewed_at_ = Clock::now();
  Clock::time_point listed_at_;
  bool owner_is_failing_ = false;
  bool template_is_valid_ = false;  // A pod has been made, so kubectl need not validate again.

  mutable std::mutex mutex_;
  std::map<std::string, Pod> pods_;
  std::vector<std::string> removed_;  // Pods that are still to be deleted.
  Clock::time_point last_watch_began_at_;
  std::string renewal_problem_;

  std::jthread thread_;
};

}  // namespace edl
