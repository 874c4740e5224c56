// Creates, polls and deletes an `edl` command's Kubernetes pods with kubectl, on its own thread.
// The pods' "owner" is an empty Kubernetes Job, whose deletion deletes them. The owner expires
// unless its deadline is renewed, so no pod is left behind if this host is lost.
#include "transport/launch/pod_keeper.h"

#include <algorithm>
#include <utility>

namespace edl {
namespace {

using kubernetes::PodState;

constexpr std::chrono::milliseconds keeper_interval{50};
constexpr std::chrono::seconds renewal_interval{20};
/// The pause after a failed renewal of the owner, or a failed creation of a pod.
constexpr std::chrono::seconds api_retry_interval{3};
/// The longer a pod has been waited for, the less often the pods are listed, since an autoscaler
/// takes minutes to add a node.
constexpr Seconds shortest_listing_interval{0.5};
constexpr Seconds longest_listing_interval{5};
constexpr double listing_share_of_wait = 0.2;
/// When a pod has not started after this long, its events are read for the cause.
constexpr std::chrono::seconds slow_start{5};
constexpr std::chrono::seconds longest_wait_for_deletion{10};
/// kubectl limits its rate of requests, and each kubectl command must end within a timeout.
constexpr size_t pods_per_command = 32;

std::string image_of(const Json& pod_template, const ClusterOptions& cluster) {
  return kubernetes::pod_for_role(pod_template, "worker", cluster,
                                  /*arguments=*/{})["spec"]["containers"][0]["image"];
}

Json listed_items(const std::string& text) {
  const Json list = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  return list.is_object() ? list.value("items", Json::array()) : Json();
}

}  // namespace

// `connection_info` is the address and the keys with which the pods connect to this process.
PodKeeper::PodKeeper(const Kubectl& kubectl, const ClusterOptions& cluster, Json pod_template,
                     const std::string& run, std::string connection_info)
    : kubectl_(kubectl),
      cluster_(cluster),
      template_(std::move(pod_template)),
      selector_("--selector=" + std::string(kubernetes::run_label) + "=" + run),
      owner_(std::in_place, kubectl, cluster.kubernetes, run, image_of(template_, cluster),
             std::move(connection_info)),
      thread_([this](const std::stop_token& stop) { keep(stop); }) {}

PodKeeper::~PodKeeper() {
  thread_.request_stop();
  thread_.join();
  owner_.reset();
  for (const auto deadline = Clock::now() + longest_wait_for_deletion; Clock::now() < deadline;) {
    if (kubectl_.run({"get", "pods", selector_, "--output=name"}).output.empty()) break;
    std::this_thread::sleep_for(shortest_listing_interval);
  }
}

void PodKeeper::add(const std::string& pod, const std::string& role) {
  const std::scoped_lock lock(mutex_);
  pods_[pod].role = role;
  last_watch_began_at_ = Clock::now();
}

void PodKeeper::remove(const std::string& pod) {
  const std::scoped_lock lock(mutex_);
  pods_.erase(pod);
  removed_.push_back(pod);
}

// A pod is watched while the caller needs its state: as it starts, and as it ends. The API server
// is polled only while some pod is watched.
void PodKeeper::set_watched(const std::string& pod, bool watched) {
  const std::scoped_lock lock(mutex_);
  pods_.at(pod).is_watched = watched;
  if (watched) last_watch_began_at_ = Clock::now();
}

PodState PodKeeper::state(const std::string& pod) const {
  const std::scoped_lock lock(mutex_);
  return pods_.at(pod).state;
}

int64_t PodKeeper::workers_on(const std::string& node) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::count_if(pods_, [&](const auto& entry) {
    return entry.second.role == "worker" && entry.second.state.node == node;
  });
}

std::string PodKeeper::take_renewal_problem() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(renewal_problem_, {});
}

// The background thread's loop.
void PodKeeper::keep(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::this_thread::sleep_for(keeper_interval);
    const std::vector<PodToCreate> to_create = unmade();
    // A pod must not be given to an owner that somebody has deleted.
    const bool is_urgent = owner_is_failing_ || !to_create.empty();
    if (Clock::now() - renewed_at_ > (is_urgent ? api_retry_interval : renewal_interval)) {
      renew_owner(stop);
    }
    delete_removed(stop);  // Delete before creating, since a quota may allow no more pods.
    // The `uid` is empty while the owner does not exist.
    if (!to_create.empty() && !owner_->current().uid.empty()) {
      create(to_create, stop);
      list(stop);
    } else if (is_listing_due()) {
      list(stop);
    }
  }
}

void PodKeeper::renew_owner(const std::stop_token& stop) {
  std::string problem = owner_->renew(stop);
  renewed_at_ = Clock::now();
  const bool was_failing = std::exchange(owner_is_failing_, !problem.empty());
  const std::scoped_lock lock(mutex_);
  if (!was_failing) renewal_problem_ = std::move(problem);
}

// A failed deletion is not retried. The leftover pod is already disconnected from this process, and
// is deleted with the Job that owns it.
void PodKeeper::delete_removed(const std::stop_token& stop) {
  std::vector<std::string> args = {"delete", "pods", "--wait=false", "--ignore-not-found"};
  {
    const std::scoped_lock lock(mutex_);
    if (removed_.empty() || owner_is_failing_) return;
    for (size_t count = 0; count < pods_per_command && !removed_.empty(); ++count) {
      args.push_back(std::move(removed_.back()));
      removed_.pop_back();
    }
  }
  kubectl_.run(args, "", stop);
}

// The pods that are due to be created. Parameter servers come first and their standby replicas
// last, since a full cluster gives its room to the pods that are created first.
std::vector<PodKeeper::PodToCreate> PodKeeper::unmade() const {
  const std::scoped_lock lock(mutex_);
  std::vector<PodToCreate> to_create;
  for (const char* role : {"server", "worker", "replica"}) {
    for (const auto& [name, pod] : pods_) {
      const bool is_due = pod.role == role && !pod.was_made && pod.due <= Clock::now();
      if (is_due && to_create.size() < pods_per_command)
        to_create.push_back({.name = name, .role = role});
    }
  }
  return to_create;
}

// Creates the pods listed in `orders` with one kubectl command.
void PodKeeper::create(const std::vector<PodToCreate>& orders, const std::stop_token& stop) {
  std::string manifests;
  for (const auto& [name, role] : orders) {
    manifests += kubernetes::agent_pod(template_, role == "replica" ? "server" : role, cluster_,
                                       owner_->current(), name)
                     .dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
  }
  // Validation finds a misspelt field in the template, but makes kubectl fetch the API's whole
  // schema, so it is turned off after the first success.
  const Kubectl::Result result =
      kubectl_.run({"create", "--filename=-", "--output=name",
                    template_is_valid_ ? "--validate=false" : "--validate=true"},
                   manifests, stop);
  template_is_valid_ |= result.ok;
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, role] : orders) {
    const auto found = pods_.find(name);
    if (found == pods_.end()) continue;
    Pod& pod = found->second;
    pod.was_made = result.ok || result.output.find("/" + name + "\n") != std::string::npos;
    pod.state = pod.was_made ? PodState() : kubernetes::state_of_unmade_pod(name, result.errors);
    // `due` is when the pod was made, or else when to try again.
    pod.due = Clock::now();
    if (!pod.was_made) pod.due += api_retry_interval;
  }
}

bool PodKeeper::is_listing_due() const {
  const std::scoped_lock lock(mutex_);
  const auto is_watched = [](const auto& entry) {
    return entry.second.is_watched && entry.second.was_made;
  };
  const Seconds interval =
      std::clamp<Seconds>(listing_share_of_wait * (Clock::now() - last_watch_began_at_),
                          shortest_listing_interval, longest_listing_interval);
  return Clock::now() - listed_at_ > interval && std::ranges::any_of(pods_, is_watched);
}

void PodKeeper::list(const std::stop_token& stop) {
  const std::map<std::string, std::string> warnings = read_warnings(stop);
  const Kubectl::Result result =
      kubectl_.run({"get", "pods", selector_, "--output=json"}, "", stop);
  listed_at_ = Clock::now();
  const Json items = listed_items(result.output);
  if (!result.ok || !items.is_array()) return;
  std::map<std::string, PodState> states;
  for (const Json& item : items) {
    const std::string name = item.value("/metadata/name"_json_pointer, "");
    states[name] = kubernetes::state_of_pod(item, warnings.contains(name) ? warnings.at(name) : "");
  }
  const std::scoped_lock lock(mutex_);
  for (auto& [name, pod] : pods_) {
    if (const auto listed = states.find(name); listed != states.end()) {
      pod.was_made = true;  // The pod exists, even if `kubectl create` never got an answer.
      pod.state = std::move(listed->second);
    } else if (pod.was_made && pod.state.stage != PodState::Stage::disrupted) {
      pod.state = {.stage = PodState::Stage::disrupted, .cause = "was deleted"};
    }
  }
}

std::map<std::string, std::string> PodKeeper::read_warnings(const std::stop_token& stop) const {
  const auto is_slow = [](const auto& entry) {
    const Pod& pod = entry.second;
    return pod.is_watched && !pod.state.node.empty() &&
           pod.state.stage != PodState::Stage::running &&
           pod.state.stage != PodState::Stage::disrupted && Clock::now() - pod.due > slow_start;
  };
  if (const std::scoped_lock lock(mutex_); std::ranges::none_of(pods_, is_slow)) return {};
  const Kubectl::Result result =
      kubectl_.run({"get", "events", "--field-selector=involvedObject.kind=Pod,type=Warning",
                    "--sort-by=.lastTimestamp", "--output=json"},
                   "", stop);
  std::map<std::string, std::string> warnings;
  for (const Json& event : listed_items(result.output)) {
    // Keep only the warnings that can stop a pod from starting. `FailedScheduling` is out of date,
    // since a pod counts as slow only once it has a node.
    const std::string reason = event.value("reason", "");
    const bool is_obstacle = reason.starts_with("Failed") || reason == "NetworkNotReady";
    if (!is_obstacle || reason == "FailedScheduling") continue;
    warnings[event.value("/involvedObject/name"_json_pointer, "")] = event.value("message", "");
  }
  return warnings;
}

}  // namespace edl
