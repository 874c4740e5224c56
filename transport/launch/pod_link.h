#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "transport/dial_in.h"
#include "transport/launch/agent_link.h"
#include "transport/launch/pod_keeper.h"

namespace edl {

/// One pod, from its creation to its deletion, and the agent in it, which dials in.
class PodLink final : public AgentLink {
 public:
  PodLink(std::string pod, const std::string& role, PodKeeper& keeper, DialInPort& port,
          Seconds timeout);
  ~PodLink() override { keeper_.remove(pod_); }

  [[nodiscard]] std::optional<Diagnostic> fault() override;
  /// A pod that is taken away before it could start says nothing against the job.
  [[nodiscard]] bool was_turned_away() override;
  /// The pod's deletion ends its agent, so nobody needs to wait for that.
  [[nodiscard]] bool has_ended() override { return true; }
  [[nodiscard]] std::string cause_of_loss() const override;
  [[nodiscard]] PodStatus pod_status() const override;

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] std::optional<Diagnostic> fault_before_dialling();
  [[nodiscard]] Diagnostic loss(const std::string& cause, const std::string& hint = "");

  std::string pod_;
  PodKeeper& keeper_;
  Seconds timeout_;
  Clock::time_point starting_since_ = Clock::now();  // When it was added, or last pending.
  std::optional<Clock::time_point> troubled_since_;  // When it got stuck, or began to end.
  bool is_watched_ = true;
  std::string cause_ = "was given up";
};

}  // namespace edl
