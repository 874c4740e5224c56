// The supervisor's answers to `edl status`, `scale` and `stop`, and to hosts that come and go.
// `reconcile` starts whichever processes are missing, or ends the job. `pending_outcome_` is set
// once the job has ended, while its processes exit. `history_.under_way()` is true once the master
// has reported a phase past `STARTING`, such as training.
#include <array>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/supervisor/supervisor.h"

namespace edl {

void Supervisor::take_control(const wire::Control& control) {
  if (control.stop() && !std::exchange(stop_wanted_, true)) {
    observer_.note("stopping after a checkpoint, as `edl stop` asked");
  }
  const auto resize = [&](int& count, int wanted, int64_t max_count, std::string_view noun) {
    if (wanted < 1 || wanted > max_count || std::exchange(count, wanted) == wanted) return;
    observer_.note(fmt::format("scaling to {}", counted(wanted, noun)));
  };
  resize(workers_, control.workers(), max_workers, "worker");
  if (!is_allreduce()) resize(servers_, control.servers(), max_servers, "server");
  if (plan_.job.cluster.launcher == "ssh") change_hosts(control);
  match_pods_to_processes();
  if (wants_master_stopped()) send_update_to_master();
  reconcile();
}

void Supervisor::change_hosts(const wire::Control& control) {
  for (const std::string& host : control.add_hosts()) {
    if (hosts_.state_of(host) || std::ssize(hosts_.all()) >= max_hosts) continue;
    observer_.note("adding the host " + printable(host));
    refused_hosts_.erase(host);
    hosts_.add(host);
    outbox().effects.hosts_to_join.push_back(host);
  }
  for (const std::string& host : control.drop_hosts()) {
    const std::optional<HostMap::State> state = hosts_.state_of(host);
    const int64_t others_up =
        hosts_.count(HostMap::State::up) - (state == HostMap::State::up ? 1 : 0);
    if (!state || state == HostMap::State::leaving || others_up == 0) continue;
    observer_.note("dropping the host " + printable(host));
    hosts_.set_state(host, HostMap::State::leaving);
  }
}

void Supervisor::release_leaving_hosts() {
  if (hosts_.count(HostMap::State::leaving) == 0) return;
  for (const HostMap::Host& host : std::vector(hosts_.all())) {
    const std::string& name = host.options.name;
    if (host.state != HostMap::State::leaving) continue;
    if (processes_.has_process_on(name, /*shards_only=*/false)) continue;
    hosts_.remove(name);
    outbox().effects.hosts_to_leave.push_back(name);
  }
}

// An empty `problem` means that the host is up.
void Supervisor::host_changed(Instant now, const std::string& host, const std::string& problem,
                              int64_t cores) {
  handle(now, [&] {
    const std::optional<HostMap::State> state = hosts_.state_of(host);
    if (!state || state == HostMap::State::leaving || pending_outcome_) return;
    if (problem.empty()) {
      if (hosts_.are_pods() && history_.under_way()) {
        observer_.note("the pod " + hosts_.shown_name(host) + " has joined");
      } else if (!hosts_.are_pods() && state == HostMap::State::down) {
        observer_.note(printable(host) + " is back");
      }
      hosts_.set_state(host, HostMap::State::up);
      hosts_.set_cores(host, cores);
    } else if (hosts_.are_pods()) {
      lose_pod(host, problem);
    } else if (state == HostMap::State::joining && outbox().generation() > 0) {
      // The job's processes have already been launched, so give up on a host that fails to join.
      observer_.warning({.message = fmt::format("{} was not added: {}", printable(host), problem)});
      refused_hosts_[host] = problem;
      hosts_.set_state(host, HostMap::State::leaving);
    } else {
      lose_host(host, problem);
    }
    reconcile();
  });
}

void Supervisor::lose_host(const std::string& host, const std::string& problem) {
  Diagnostic fault{.code = "host_lost",
                   .message = fmt::format("{} is lost: {}", printable(host), problem)};
  const bool is_new = hosts_.state_of(host) != HostMap::State::down;
  hosts_.set_state(host, HostMap::State::down);
  // Only the loss of all hosts spends the restart budget. It is charged to the supervisor itself,
  // which a default `Peer` stands for.
  if (!hosts_.any_up() &&
      !non_worker_budget_.spend(wire::Peer(), /*lifetime=*/Seconds::max(), fault)) {
    give_up(non_worker_budget_.first_fault().value_or(fault));
  } else if (is_new) {
    fault.message += "; its work moves to the others, and it will be tried again";
    observer_.warning(fault);
  }
}

wire::RunStatus Supervisor::status() const {
  wire::RunStatus status;
  history_.fill_in(status);
  status.set_state(state_name());
  status.set_workers(workers_);
  status.set_servers(is_allreduce() ? 0 : servers_);
  status.set_launcher(plan_.job.cluster.launcher);
  for (wire::Peer& peer : processes_.peers_with_heartbeat()) {
    peer.set_host(hosts_.shown_name(peer.host()));
    *status.add_processes() = std::move(peer);
  }
  status.set_wants_replicas(wants_replicas());
  const int shards = stage_ == Stage::running ? processes_.shards() : wanted_shards();
  for (int shard = 0; shard < shards; ++shard) {
    // A shard is unprotected until its replica has a full copy.
    if (!processes_.has_filled_replica(shard)) status.add_unprotected(shard);
  }

  constexpr std::array state_names = {"joining", "up", "down", "leaving", "pending"};
  for (const HostMap::Host& host : hosts_.all()) {
    wire::HostStatus& entry = *status.add_hosts();
    entry.set_name(hosts_.shown_name(host.options.name));
    if (host.state == HostMap::State::pending) entry.set_problem(host.pod.pending_reason);
    entry.set_state(state_names.at(static_cast<size_t>(host.state)));
  }
  for (const auto& [name, problem] : refused_hosts_) {
    wire::HostStatus& entry = *status.add_hosts();
    entry.set_name(name);
    entry.set_state("refused");
    entry.set_problem(problem);
  }
  return status;
}

std::string Supervisor::state_name() const {
  if (pending_outcome_ || stop_wanted_) return "stopping";
  if (stage_ == Stage::running && wants_master_stopped()) return "resharding";
  return stage_ == Stage::running && history_.under_way() ? "running" : "starting";
}

}  // namespace edl
