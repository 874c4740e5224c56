#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "transport/dial_in.h"
#include "transport/launch/agent_link.h"
#include "transport/launch/pod_keeper.h"

namespace edl {

/// One Kubernetes pod, from its creation to its deletion, and the connection to its agent: the
/// process in the pod that starts the job's process there. The agent opens the connection.
class PodLink final : public AgentLink {
 public:
  /// `role` is "server", "worker" or "replica". An agent silent for `timeout` counts as lost.
  /// The agent will connect to `port`.
  PodLink(std::string pod, const std::string& role, PodKeeper& keeper, DialInPort& port,
          Seconds timeout);
  ~PodLink() override { keeper_.remove(pod_); }

  /// Why the link has become unusable, or nothing while it works.
  [[nodiscard]] std::optional<Diagnostic> fault() override;
  /// Whether the cluster took the pod away before its agent was ready. Such a failure is transient,
  /// and is not the job's fault.
  [[nodiscard]] bool failed_transiently() override;
  /// Always true: deleting the pod ends its agent, so nobody needs to wait for the agent to exit.
  [[nodiscard]] bool has_ended() override { return true; }
  [[nodiscard]] std::string cause_of_loss() const override;
  [[nodiscard]] PodStatus pod_status() const override;

 private:
  using Clock = std::chrono::steady_clock;

  /// `fault` for a pod whose agent has not connected yet.
  [[nodiscard]] std::optional<Diagnostic> fault_before_dialling();
  /// Records why the pod was lost, and returns that as a diagnostic.
  [[nodiscard]] Diagnostic loss(const std::string& cause, const std::string& hint = "");

  std::string pod_;
  PodKeeper& keeper_;  // Creates, polls and deletes pods.
  Seconds timeout_;
  Clock::time_point starting_since_ = Clock::now();  // Reset while the pod is Pending.
  /// When the pod's start got stuck, as on an image that cannot be pulled, or the pod began to end.
  std::optional<Clock::time_point> troubled_since_;
  bool is_watched_ = true;              // Whether `keeper_` polls the pod often.
  std::string cause_ = "was given up";  // Why the pod was lost.
};

}  // namespace edl
