// Watches one Kubernetes pod for faults. The pod runs an agent, which dials in to the launching
// process and starts the job's process in the pod. A PodKeeper creates and polls the pods.
#include "transport/launch/pod_link.h"

#include <fmt/core.h>

namespace edl {
namespace {

using PodStage = kubernetes::PodState::Stage;

/// How long a pod may stay stuck (lacking its image, say) before it counts as lost. A rate-limited
/// registry may refuse an image pull and then allow the kubelet's retry, 10 s later.
constexpr Seconds patience_with_stuck_pod{20};
/// A pod that takes longer than this to start is reported as pending, even with no cause known.
constexpr Seconds pod_start_grace_period{30};
/// When an agent ends, the kubelet has this share of `timeout_` (how long an agent may be silent)
/// to report the cause.
constexpr double share_to_learn_cause = 0.5;

/// `refused` means that the pod can never start, and `disrupted` deleted, evicted or preempted.
bool is_over(PodStage stage) {
  return stage == PodStage::refused || stage == PodStage::failed || stage == PodStage::disrupted;
}

}  // namespace

// `port.expect` returns the stream that will connect to the pod's agent once that dials in.
PodLink::PodLink(std::string pod, const std::string& role, PodKeeper& keeper, DialInPort& port,
                 Seconds timeout)
    : AgentLink(port.expect(pod)), pod_(std::move(pod)), keeper_(keeper), timeout_(timeout) {
  keeper_.add(pod_, role);
}

// Records why the pod was lost, and returns that as a diagnostic.
Diagnostic PodLink::loss(const std::string& cause, const std::string& hint) {
  cause_ = cause;
  return {.message = "its pod " + cause, .hint = hint};
}

std::optional<Diagnostic> PodLink::fault_before_dialling() {
  const kubernetes::PodState state = keeper_.state(pod_);
  if (state.stage == PodStage::pending) starting_since_ = Clock::now();
  if (state.stage != PodStage::stuck) {
    troubled_since_.reset();
  } else if (!troubled_since_) {
    troubled_since_ = Clock::now();
  }
  const bool stays_stuck =
      troubled_since_ && Clock::now() - *troubled_since_ > patience_with_stuck_pod;
  if (!stays_stuck && !is_over(state.stage)) return std::nullopt;
  return loss(state.cause, state.hint);
}

// `has_spoken` and `got_stop_signal` are about the agent. `troubled_since_` is when the pod got
// stuck or began to end.
std::optional<Diagnostic> PodLink::fault() {
  if (!has_spoken()) return fault_before_dialling();
  const bool is_ending = channel().has_ended() || got_stop_signal();
  if (!is_ending && channel().silence() > timeout_) {
    return loss(fmt::format("gave no answer for {} s", timeout_.count()));
  }
  // Once the agent has spoken, the pod is watched (polled) only while it ends, to learn why.
  if (std::exchange(is_watched_, is_ending) != is_ending) {
    keeper_.set_watched(pod_, is_ending);
    troubled_since_ = Clock::now();
  }
  if (!is_ending) return std::nullopt;
  const kubernetes::PodState state = keeper_.state(pod_);
  if (is_over(state.stage)) return loss(state.cause, state.hint);
  if (Clock::now() - troubled_since_.value_or(starting_since_) < share_to_learn_cause * timeout_) {
    return std::nullopt;
  }
  return loss(got_stop_signal() ? "was sent SIGTERM" : "hung up");
}

// Whether the cluster took the pod away during setup: before the agent had checked the pod's
// machine and prepared the job's data on it.
bool PodLink::failed_transiently() {
  return !has_prepared() && keeper_.state(pod_).stage == PodStage::disrupted;
}

std::string PodLink::cause_of_loss() const { return "was lost when its pod " + cause_; }

PodStatus PodLink::pod_status() const {
  if (has_spoken()) return {.name = pod_};
  const kubernetes::PodState state = keeper_.state(pod_);
  if (state.stage == PodStage::pending || state.stage == PodStage::stuck) {
    return {.name = pod_, .pending_reason = state.cause};
  }
  if (Clock::now() - starting_since_ < pod_start_grace_period) return {.name = pod_};
  return {.name = pod_,
          .pending_reason = state.stage == PodStage::running
                                ? "runs, but has not dialled in"
                                : "is slow to start, and may be pulling its image"};
}

}  // namespace edl
