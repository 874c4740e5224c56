// Runs a job on real processes. This process is the supervisor: it starts and watches the master,
// the parameter servers and the workers, on this host or on others.
#include "transport/launch/cluster.h"

#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/checkpoint/folders.h"
#include "core/mirror/checkpoint_files.h"
#include "transport/keys.h"
#include "transport/launch/control.h"
#include "transport/launch/host_check.h"
#include "transport/launch/host_pool.h"
#include "transport/launch/signals.h"
#include "transport/loop.h"
#include "transport/machine.h"
#include "transport/random_number.h"

namespace edl {
namespace {

constexpr std::chrono::milliseconds status_interval{100};

/// Generates the secrets that protect connections between hosts. A job on one host needs none.
std::optional<wire::LinkKeys> keys_for(const ClusterOptions& cluster) {
  return cluster.is_local() ? std::nullopt : std::optional(draw_keys(cluster.encrypt));
}

/// Fits the job's process counts to the hosts. `cores` has each host's number of cores.
void size_for_hosts(Plan& plan, const std::vector<int64_t>& cores, const Warn& warn) {
  ClusterOptions& cluster = plan.job.cluster;
  if (cluster.uses_pods()) {  // The worker count decides the pod count, not the reverse.
    cluster.cores = std::accumulate(cores.begin(), cores.end(), int64_t{0});
    return;
  }
  fit_cluster_to_hosts(plan.job, cores);
  const int64_t hosts = std::ssize(cores);
  if (!cluster.is_worker_count_automatic || cluster.workers >= hosts) return;
  if (plan.purpose != Purpose::train) {
    cluster.workers = hosts;
    return;
  }
  warn({.code = "idle_hosts",
        .message = fmt::format("a step is {}, so {} of the {} hosts will have no worker",
                               counted(plan.job.train.grads_to_wait, "minibatch"),
                               hosts - cluster.workers, hosts),
        .hint =
            fmt::format("set `train.grads_to_wait` to {} or more (the steps grow with it)", hosts),
        .key = "train.grads_to_wait"});
}

}  // namespace

struct Cluster::State {
  explicit State(const Plan& planned)
      : plan(planned),
        keys(keys_for(plan.job.cluster)),
        transport({.run = run, .self = supervisor_node, .sockets = {.keys = keys}}, heap_only),
        local_endpoint(transport.sockets().listen()) {}

  Outcome supervise(const LaunchOptions& options, Observer& observer);
  void launch(const Effects& effects, LocalLauncher& local) const;
  void poll(Supervisor& supervisor, Instant now, const SignalQueue& signals,
            LocalLauncher& local) const;
  void suspend(const LocalLauncher& local) const;

  const Plan& plan;
  std::unique_ptr<FileSystem> files = make_checkpoint_file_system();
  uint64_t run = random_number();  // The id that every message of this run carries.
  std::optional<wire::LinkKeys> keys;
  Arena heap_only{0};  // With no shared memory, the arena allocates messages on the heap.
  Transport transport;
  std::string local_endpoint;
  Poller poller;
  std::unique_ptr<HostPool> host_pool;  // Null for a job on this host alone.
};

Cluster::Cluster(Plan& plan, const std::function<void(const Diagnostic&)>& warn) {
  allow_many_descriptors();
  state_ = std::make_unique<State>(plan);
  if (const std::optional<wire::LinkKeys>& keys = state_->keys) {
    state_->host_pool = std::make_unique<HostPool>(
        plan, state_->run, *keys, state_->transport.sockets(), state_->poller, warn);
    size_for_hosts(plan, state_->host_pool->cores(), warn);
  }
  check_open_file_limit(plan.job.cluster);
}

Cluster::~Cluster() = default;

Outcome Cluster::run(const LaunchOptions& options, Observer& observer) {
  Outcome outcome = state_->supervise(options, observer);
  if (state_->host_pool) state_->host_pool->end();
  if (state_->plan.purpose == Purpose::train) {
    try {
      // Failed or interrupted saves of checkpoints leave folders behind.
      remove_leftovers(*state_->files, state_->plan.checkpoints_folder());
    } catch (const IoError& error) {
      observer.warning({.message = error.what()});
    }
  }
  return outcome;
}

Outcome Cluster::State::supervise(const LaunchOptions& options, Observer& observer) {
  Supervisor supervisor(plan, *files, observer,
                        {.run = run,
                         .endpoint = host_pool ? host_pool->endpoint() : local_endpoint,
                         .hosts = host_pool ? host_pool->hosts() : std::vector<HostOptions>(),
                         .logs_folder = options.logs_folder,
                         .verbose = options.verbose,
                         .on_profile = options.on_profile,
                         .trace = options.trace});
  const SignalQueue signals{SIGINT, SIGTERM, SIGHUP, SIGTSTP, SIGCHLD};
  poller.add_reader(signals.descriptor());
  LocalLauncher local(serialize_plan(plan), options.logs_folder);
  std::optional<ControlFile> control;  // Tells `edl status`, `scale` and `stop` where to connect.
  if (plan.purpose == Purpose::train) control.emplace(plan.run_folder, run, local_endpoint);
  if (host_pool) host_pool->begin(*files, options.logs_folder);

  Loop loop(supervisor, transport);
  Instant next_status{};
  const auto tell_status = [&] {
    if (!options.on_status || loop.now() < next_status) return;
    next_status = loop.now() + status_interval;
    options.on_status(supervisor.status());
  };
  loop.run({.launch = [&](const Effects& effects) { launch(effects, local); },
            .descriptor = poller.descriptor(),
            .poll =
                [&] {
                  poll(supervisor, loop.now(), signals, local);
                  tell_status();
                },
            .ended = [&] { return supervisor.outcome().has_value(); }});
  return supervisor.outcome().value_or(Outcome());
}

// Kills and starts the processes that the supervisor asks for in `effects`.
void Cluster::State::launch(const Effects& effects, LocalLauncher& local) const {
  for (const NodeId node : effects.kills) local.kill(node);
  for (wire::Launch start : effects.starts) {
    if (!start.self().host().empty()) continue;  // `self`, the new process, is on another host.
    if (host_pool) host_pool->add_link_settings(start);  // The TLS secret and the bind address.
    local.start(start);
  }
  if (host_pool) host_pool->carry_out(effects);
}

void Cluster::State::poll(Supervisor& supervisor, Instant now, const SignalQueue& signals,
                          LocalLauncher& local) const {
  poller.wait(/*timeout=*/{});
  std::vector<int> received = signals.take();
  // A Slurm allocation that is about to end stops the job as SIGTERM does.
  const bool allocation_is_ending = host_pool && host_pool->poll(supervisor, now);
  if (allocation_is_ending) received.push_back(SIGTERM);
  for (const int signal : received) {
    if (signal != SIGCHLD && signal != SIGTSTP) supervisor.interrupt(now, signal);
  }
  if (std::ranges::count(received, SIGTSTP) > 0) suspend(local);
  for (const auto& [node, end] : local.reap()) supervisor.process_ended(now, node, end);
  // A dying process has begun to exit, and is reaped only once the kernel has freed its memory.
  for (const auto& [node, end] : local.take_dying()) supervisor.process_is_dying(now, node, end);
}

// Each process measures a peer's silence by counting its own timer ticks, which stop while it is
// suspended. So the pause makes no process take another for dead.
void Cluster::State::suspend(const LocalLauncher& local) const {
  local.set_suspended(true);
  if (host_pool) host_pool->set_suspended(true);
  suspend_this_process();
  if (host_pool) host_pool->set_suspended(false);
  local.set_suspended(false);
}

}  // namespace edl
