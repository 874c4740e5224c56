// Turns a pod's status, or kubectl's error for a pod that it could not create, into a stage (such
// as pending, running or failed) with a cause and a hint for the user. A `refused` pod can never
// start, and a `stuck` one lacks something that the user probably must supply.
#include "transport/kubernetes/pod_state.h"

#include <optional>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/base/text.h"
#include "transport/kubernetes/pods.h"

namespace edl::kubernetes {
namespace {

using Stage = PodState::Stage;

constexpr const char* template_hint = "check `cluster.kubernetes.pod_template`";
constexpr const char* image_hint =
    "push an image that holds this same `edl` to where the nodes can pull it, and name it in "
    "`cluster.kubernetes.image`";

std::string text_at(const Json& object, const char* pointer) {
  return object.value(Json::json_pointer(pointer), "");
}

Json list_at(const Json& object, const char* pointer) {
  return object.value(Json::json_pointer(pointer), Json::array());
}

/// Returns `cause`, followed in parentheses by the last line of Kubernetes's message `detail`.
std::string with_detail(const std::string& cause, const std::string& detail) {
  constexpr size_t longest_detail = 600;
  const std::string text(absl::StripAsciiWhitespace(detail));
  if (text.empty()) return cause;
  return fmt::format("{} ({})", cause,
                     printable(text.substr(text.rfind('\n') + 1), longest_detail));
}

std::optional<Json> condition_of(const Json& pod, const char* type, const char* status) {
  for (const Json& condition : list_at(pod, "/status/conditions")) {
    if (condition.value("type", "") == type && condition.value("status", "") == status) {
      return std::make_optional(condition);
    }
  }
  return std::nullopt;
}

/// Says how the pod was preempted, evicted or deleted. Returns an empty string if it was not.
std::string disruption_of(const Json& pod) {
  if (const std::optional<Json> target = condition_of(pod, "DisruptionTarget", "True")) {
    const bool is_preempted = absl::StartsWith(target->value("reason", ""), "Preemption");
    return with_detail(is_preempted ? "was preempted" : "was evicted",
                       target->value("message", ""));
  }
  if (!text_at(pod, "/metadata/deletionTimestamp").empty()) return "was deleted";
  // The kubelet states a reason when it evicts a pod, or has no room for one.
  if (text_at(pod, "/status/phase") == "Failed" && !text_at(pod, "/status/reason").empty()) {
    return with_detail("was evicted", text_at(pod, "/status/message"));
  }
  return "";
}

PodState state_of_terminated(const Json& ending) {
  const std::string reason = ending.value("reason", "");
  if (reason == "OOMKilled") {
    return {.stage = Stage::failed,
            .cause = "was OOM-killed",
            .hint = "raise the memory limit in `cluster.kubernetes.pod_template`"};
  }
  if (reason == "StartError" || reason == "ContainerCannotRun") {
    return {.stage = Stage::refused,
            .cause = with_detail("cannot start", ending.value("message", "")),
            .hint = "the image must have `edl` on its `PATH`, or at `cluster.edl_path`"};
  }
  return {.stage = Stage::failed,
          .cause = with_detail(fmt::format("exited with status {}", ending.value("exitCode", 0)),
                               ending.value("message", ""))};
}

std::optional<PodState> state_of_waiting(const Json& container) {
  const std::string reason = text_at(container, "/state/waiting/reason");
  const std::string message = text_at(container, "/state/waiting/message");
  const bool is_hopeless = reason == "ErrImageNeverPull" || reason == "InvalidImageName";
  if (is_hopeless || reason == "ErrImagePull" || reason == "ImagePullBackOff") {
    const std::string image = backticked(container.value("image", ""));
    return PodState{.stage = is_hopeless ? Stage::refused : Stage::stuck,
                    .cause = with_detail("cannot get the image " + image, message),
                    .hint = image_hint};
  }
  if (!absl::StartsWith(reason, "CreateContainer")) return std::nullopt;
  return PodState{
      .stage = Stage::stuck, .cause = with_detail("cannot start", message), .hint = template_hint};
}

/// A pod that waits for a node, or for a volume to be attached, is `pending`. A pod whose volume
/// does not exist is `stuck`: the user must step in.
PodState state_of_delay(const std::string& cause, const std::string& detail) {
  const bool lacks_volume =
      absl::StrContains(detail, "hostPath type check failed") ||
      (absl::StrContains(detail, "\" not found") &&
       (absl::StrContains(detail, "persistentvolumeclaim") || absl::StrContains(detail, "Mount")));
  if (!lacks_volume) return {.stage = Stage::pending, .cause = with_detail(cause, detail)};
  return {
      .stage = Stage::stuck, .cause = with_detail("lacks a volume", detail), .hint = template_hint};
}

/// `warning` is the message of the pod's newest Warning event, or empty.
PodState stage_and_cause_of(const Json& pod, const std::string& warning) {
  if (std::string cause = disruption_of(pod); !cause.empty()) {
    return {.stage = Stage::disrupted, .cause = std::move(cause)};
  }
  const bool has_failed = text_at(pod, "/status/phase") == "Failed";
  for (const char* list : {"/status/initContainerStatuses", "/status/containerStatuses"}) {
    for (const Json& container : list_at(pod, list)) {
      const Json state = container.value("state", Json::object());
      const bool is_edl = container.value("name", "") == edl_container_name;
      if (is_edl && state.contains("running")) return {.stage = Stage::running};
      if (state.contains("terminated") &&
          (is_edl || (has_failed && state["terminated"].value("exitCode", 0) != 0))) {
        return state_of_terminated(state["terminated"]);
      }
      if (std::optional<PodState> wait = state_of_waiting(container)) return *wait;
    }
  }
  if (const std::optional<Json> unscheduled = condition_of(pod, "PodScheduled", "False")) {
    return state_of_delay("has no node", unscheduled->value("message", ""));
  }
  return warning.empty() ? PodState() : state_of_delay("cannot start yet", warning);
}

/// The API server writes CPUs as "2" or "1500m".
int64_t whole_cores(const std::string& quantity) {
  constexpr int64_t millicores = 1000;
  int64_t count = 0;
  if (!absl::SimpleAtoi(absl::StripSuffix(quantity, "m"), &count)) return 0;
  return quantity.ends_with('m') ? (count + millicores - 1) / millicores : count;
}

}  // namespace

PodState state_of_pod(const Json& pod, const std::string& warning) {
  PodState state = stage_and_cause_of(pod, warning);
  state.node = text_at(pod, "/spec/nodeName");
  for (const Json& container : list_at(pod, "/spec/containers")) {
    if (container.value("name", "") != edl_container_name) continue;
    state.has_cpu_limit = !text_at(container, "/resources/limits/cpu").empty();
    state.requested_cores = whole_cores(text_at(container, "/resources/requests/cpu"));
  }
  return state;
}

// `errors` is the stderr of `kubectl create`.
PodState state_of_unmade_pod(const std::string& name, const std::string& errors) {
  std::string error_line;  // The first line that names the pod, or else the last line.
  const std::string quoted = '"' + name + '"';
  for (const absl::string_view line : absl::StrSplit(errors, '\n', absl::SkipEmpty())) {
    if (!absl::StrContains(error_line, quoted)) error_line = std::string(line);
  }
  // Pods with the same cause are reported together, so the cause must not hold the pod's name.
  const std::string forbidden = quoted + " is forbidden: ";
  const size_t found = error_line.find(forbidden);
  const std::string detail =
      found == std::string::npos ? error_line : error_line.substr(found + forbidden.size());
  bool is_refusal = false;
  for (const char* mark : {"(Forbidden)", "(BadRequest)", "(Invalid)", " is invalid",
                           "denied the request", "error validating data"}) {
    is_refusal |= absl::StrContains(errors, mark);
  }
  // These errors may be temporary: a quota frees up, and a new namespace gets its default service
  // account and its quota's status only after a moment.
  for (const char* mark : {"exceeded quota", "status unknown for quota", "\"default\" not found"}) {
    is_refusal &= !absl::StrContains(error_line, mark);
  }
  if (!is_refusal) {
    return {.stage = Stage::pending, .cause = with_detail("cannot be made yet", detail)};
  }
  return {
      .stage = Stage::refused, .cause = with_detail("was refused", detail), .hint = template_hint};
}

}  // namespace edl::kubernetes
