// The main function of a process that runs one role: master, parameter server or worker. The
// supervisor is the process that launches the job. On other hosts, an agent starts roles for it.
// Each server holds one shard of the weights, and a replica holds a spare copy of a shard. A
// generation is the time between two restarts of all processes, as after the loss of a shard.
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include <fmt/core.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "core/master/master.h"
#include "core/mirror/checkpoint_files.h"
#include "core/server/server.h"
#include "core/supervisor/supervisor.h"
#include "core/worker/worker.h"
#include "transport/file_service.h"
#include "transport/launch/agent.h"
#include "transport/launch/cluster.h"
#include "transport/launch/launch_spec.h"
#include "transport/launch/role_logger.h"
#include "transport/loop.h"
#include "transport/machine.h"

namespace edl {
namespace {

std::atomic<bool> had_sigterm = false;

/// Has the kernel kill this process when `parent` dies. Returns false if it has died already.
bool die_with_parent(pid_t parent) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  return ::getppid() == parent;
}

void prepare_process() {
  ::prctl(PR_SET_NAME, "edl");
  std::signal(SIGTERM, [](int /*signal*/) { had_sigterm = true; });
  std::signal(SIGXFSZ, SIG_IGN);  // A write past the file size limit then fails with an error.
  // Have malloc keep freed memory. Each step allocates what the last one freed, and faulting in
  // fresh pages costs more than a short training step.
  constexpr int kept_bytes = 32 << 20;
  ::mallopt(M_MMAP_THRESHOLD, kept_bytes);
  ::mallopt(M_TRIM_THRESHOLD, 4 * kept_bytes);
}

/// The size of the arena, the shared memory that holds message data. The arena reserves only
/// address space. It has room for many versions of the weights and for embedding rows in flight.
size_t arena_bytes(const Plan& plan) {
  constexpr size_t for_rows = size_t{2} << 30U;
  constexpr size_t versions = 32;
  return for_rows + (versions * plan.model.layout().size * sizeof(float));
}

/// Wall-clock seconds, so that the processes in a trace line up. This clock never jumps back.
double profile_clock() {
  using Steady = std::chrono::steady_clock;
  static const auto offset =
      std::chrono::system_clock::now().time_since_epoch() - Steady::now().time_since_epoch();
  return Seconds(offset + Steady::now().time_since_epoch()).count();
}

bool holds_shard(const wire::Peer& peer) {
  return peer.kind() == wire::SERVER || peer.kind() == wire::REPLICA;
}

std::unique_ptr<Role> make_role(const wire::Launch& launch, const RuntimeContext& runtime) {
  if (launch.self().kind() == wire::MASTER) return std::make_unique<Master>(launch, runtime);
  if (holds_shard(launch.self())) return std::make_unique<Server>(launch, runtime);
  return std::make_unique<Worker>(launch, runtime, EngineFactories::of(runtime.plan));
}

/// A service manager or a scheduler sends SIGTERM to every process of a job at once, and the last
/// checkpoint needs them alive. So each only notifies the supervisor, after a delay in which the
/// supervisor can get its own signal. The supervisor then kills the process, unless the job is
/// stopping.
class TerminationNotice {
 public:
  void send_if_due(Instant now, const wire::Launch& launch, Transport& transport) {
    if (!due_) due_ = now + delay;
    if (now < *due_) return;
    due_ = now + delay;
    Message notice;
    notice.header.set_run(launch.run());
    notice.header.set_generation(launch.generation());
    notice.header.set_sender(launch.self().node());
    notice.header.mutable_heartbeat()->mutable_failure()->set_code(terminated_code);
    transport.send(supervisor_node, std::move(notice));
  }

 private:
  static constexpr Seconds delay{0.25};

  std::optional<Instant> due_;
};

/// Runs the role `launch.self` on this thread, until the process is killed.
void run_until_killed(wire::Launch launch, const Plan& plan, Arena& arena, Logger& log) {
  wire::Peer& self = *launch.mutable_self();
  self.set_pid(::getpid());
  if (self.host().empty()) self.set_host(host_name());
  SocketOptions sockets;
  sockets.max_queued_bytes += 4 * plan.model.layout().size * static_cast<int64_t>(sizeof(float));
  // Only a job on several hosts has keys, which secure the links between them.
  if (launch.has_keys()) sockets.keys = launch.keys();
  // With `expects_answers`, the process spins for a moment after a send instead of sleeping.
  Transport transport({.run = launch.run(),
                       .self = node_of(self),
                       .host = self.host(),
                       .sockets = sockets,
                       .shared_memory = plan.job.cluster.shared_memory,
                       .expects_answers = self.kind() == wire::WORKER},
                      arena);
  if (self.kind() != wire::WORKER) {
    self.set_endpoint(launch.has_keys() ? transport.sockets().listen(launch.bind_address(),
                                                                     plan.job.cluster.ports)
                                        : transport.sockets().listen());
  }
  log.info(
      fmt::format("{} of generation {} on {}", peer_name(self), launch.generation(), self.host()));

  // A host that cannot reach the job's folder sends its file operations to `files_endpoint`.
  const bool streams_files = holds_shard(self) && !launch.files_endpoint().empty();
  if (streams_files) log.info("the run's folder is not here, so checkpoints are streamed");
  const std::unique_ptr<FileSystem> files =
      streams_files
          ? make_streamed_file_system(node_of(self), launch.files_endpoint(), launch.keys())
          : make_checkpoint_file_system();
  const std::string scratch_folder = self.kind() == wire::MASTER ? cache_folder() : "";
  const std::unique_ptr<Role> role =
      make_role(launch, {.plan = plan,
                         .files = *files,
                         .allocator = arena,
                         .log = log,
                         .machine_bytes = usable_memory_bytes(),
                         .machine_cores = launch.cores() > 0 ? launch.cores() : usable_cores(),
                         .clock = launch.profile() ? profile_clock : nullptr,
                         .scratch_folder = scratch_folder});
  Loop loop(*role, transport);
  TerminationNotice notice;
  loop.run({.poll = [&] {
    if (had_sigterm) notice.send_if_due(loop.now(), launch, transport);
  }});
}

/// Runs `body` and exits. An exception is printed as the last output, which the supervisor reports.
[[noreturn]] void exit_after(const std::function<void()>& body) {
  int status = 1;
  try {
    body();
  } catch (const UserError& error) {
    fmt::print(stderr, "{}\n", error.diagnostics().at(0).message);
    status = 2;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
  }
  std::_Exit(status);
}

void run_supervised_role() {
  LaunchSpec launch_spec = read_launch_spec(STDIN_FILENO);
  const wire::Launch& launch = launch_spec.launch;
  if (!die_with_parent(launch.parent_pid())) return;
  prepare_process();
  const Plan plan = parse_plan(std::exchange(launch_spec.serialized_plan, {}));
  // Slurm's SIGTERM may reach the supervisor much later, by way of an agent. Until then, the
  // supervisor would treat a TerminationNotice as the loss of this process.
  if (plan.job.cluster.launcher == "slurm") std::signal(SIGTERM, SIG_IGN);

  Arena arena(arena_bytes(plan));
  const std::unique_ptr<Logger> log = make_role_logger(launch.verbose());
  const auto run_as = [&](const wire::Peer& self) {
    wire::Launch own = launch;
    *own.mutable_self() = self;
    exit_after([&] { run_until_killed(std::move(own), plan, arena, *log); });
  };
  // Under all-reduce, a server lives in the worker's process.
  if (launch.has_hosted_shard()) std::thread(run_as, launch.hosted_shard()).detach();
  run_as(launch.self());
}

}  // namespace

// `kind` is the word after `edl role`. A "pod" is an agent in a Kubernetes pod.
void run_role(std::string_view kind) {
  if (kind == "pod") exit_after(run_pod_agent);
  exit_after(kind == "agent" ? run_agent : run_supervised_role);
}

}  // namespace edl
