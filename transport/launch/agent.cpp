// `edl role agent`: runs on a remote host, and starts and kills processes there for the supervisor,
// the process that launches the job. One agent, in one SSH login or pod, serves all of the host's
// processes, and they end when the agent does.
#include "transport/launch/agent.h"

#include <csignal>
#include <cstdlib>
#include <future>
#include <map>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>

#include "core/base/file_system.h"
#include "transport/dial_in.h"
#include "transport/kubernetes/pods.h"
#include "transport/launch/addresses.h"
#include "transport/launch/channel.h"
#include "transport/launch/host_check.h"
#include "transport/launch/launch_spec.h"
#include "transport/launch/signals.h"
#include "transport/machine.h"
#include "transport/tcp_port.h"

namespace edl {
namespace {

constexpr std::chrono::milliseconds agent_poll_interval{50};
/// The supervisor may send its first message only after it has logged in to the slowest host.
constexpr Seconds first_agent_timeout{90};
/// A Kubernetes network policy may take a few seconds to learn of a new pod.
constexpr Seconds time_to_dial_in{20};

Descriptor private_copy_of(int stream) { return Descriptor(::fcntl(stream, F_DUPFD_CLOEXEC, 3)); }

class Agent {
 public:
  /// `stream` must wake `poller`. `is_container` means that the agent's cgroup holds only the
  /// agent and its children.
  Agent(std::unique_ptr<ByteStream> stream, const Poller& poller, const wire::HostInfo& info,
        Seconds first_timeout, bool is_container)
      : poller_(poller),
        channel_(std::move(stream)),
        timeout_(first_timeout),
        is_container_(is_container) {
    poller_.add_reader(signals_.descriptor());
    poller_.add_reader(prepared_pipe_.read_fd());
    wire::AgentReport update;
    *update.mutable_info() = info;
    tell(update);
  }

  [[nodiscard]] bool was_given_orders() const { return was_given_orders_; }
  [[nodiscard]] bool was_hung_up_on() const { return channel_.has_ended(); }

  /// Runs until the supervisor hangs up or falls silent. The agent must notice that itself, since
  /// sshd does not kill a command that has no terminal.
  void serve() {
    while (!channel_.has_ended() && (suspended_ || channel_.silence() < timeout_)) {
      poller_.wait(agent_poll_interval);
      for (const std::string& bytes : channel_.exchange()) {
        if (wire::AgentOrder order; order.ParseFromString(bytes)) execute(order);
      }
      report_stop_signals();
      finish_preparing();
      std::erase_if(children_,
                    [this](const auto& entry) { return relay(entry.first, entry.second); });
      tell_of_dying();
    }
    children_.clear();
  }

 private:
  struct Child {
    Descriptor output;
    std::unique_ptr<ChildProcess> process;
    /// Sees an exit sooner than `waitpid`. Only for a process that holds a shard of the model.
    std::optional<ExitWatch> watch;
  };

  void tell(const wire::AgentReport& update) { channel_.send(update.SerializeAsString()); }

  void execute(const wire::AgentOrder& order) {
    was_given_orders_ = true;
    if (order.has_prepare()) prepare(order.prepare());
    if (order.has_start()) start(order.start());
    if (order.has_suspended()) {
      suspended_ = order.suspended();
      for (const auto& [node, child] : children_) child.process->set_suspended(suspended_);
    }
    // `kill` holds the number (`node`) of the process to kill, if any.
    const auto victim = children_.find(order.kill());
    if (victim != children_.end()) victim->second.process->kill();
  }

  /// Checks that this host can run the job, and imports the job's data, on another thread.
  void prepare(const wire::Prepare& order) {
    if (preparing_.valid()) preparing_.wait();
    timeout_ = Seconds(order.timeout_seconds());
    for (const auto& [name, value] : order.env()) {
      // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread reads the environment at this point.
      ::setenv(name.c_str(), value.c_str(), 1);
    }
    preparing_ = std::async(std::launch::async, [this, order] {
      HostReadiness readiness = prepare_host(order);
      prepared_pipe_.wake();
      return readiness;
    });
  }

  void finish_preparing() {
    if (!preparing_.valid() ||
        preparing_.wait_for(agent_poll_interval / 10) != std::future_status::ready)
      return;
    readiness_ = preparing_.get();
    wire::AgentReport update;
    *update.mutable_prepared() = readiness_.prepared;
    tell(update);
  }

  void start(wire::Launch launch) {
    const uint64_t node = launch.self().node();
    launch.set_bind_address(readiness_.bind_address);
    // A process that can open the run's folder need not ask for its files over the network.
    if (readiness_.sees_run_folder) launch.clear_files_endpoint();
    try {
      Pipe output;
      auto process = start_role(launch, readiness_.serialized_plan, output.writer.get());
      set_nonblocking(output.reader.get());
      poller_.add_reader(output.reader.get());
      const std::optional<ExitWatch> watch = exit_watch_for(launch, *process);
      children_[node] = {
          .output = std::move(output.reader), .process = std::move(process), .watch = watch};
    } catch (const IoError& error) {
      tell_of_end(node, "did not start", error.what());
    }
  }

  void relay_output(uint64_t node, const Child& child) {
    wire::AgentReport update;
    update.mutable_printed()->set_node(node);
    read_available(child.output.get(), *update.mutable_printed()->mutable_text());
    if (!update.printed().text().empty()) tell(update);
  }

  /// Forwards a child's output and exit. True when the child has ended.
  bool relay(uint64_t node, const Child& child) {
    const std::optional<int> status = child.process->status();
    relay_output(node, child);
    if (status) tell_of_end(node, cause_of_end(*status), "");
    return status.has_value();
  }

  /// Reports children that have died, but that `waitpid` hides until their memory is freed.
  void tell_of_dying() {
    for (auto& [node, child] : children_) {
      const std::optional<int> status = child.watch ? child.watch->poll() : std::nullopt;
      if (!status) continue;
      relay_output(node, child);
      wire::AgentReport update;
      update.mutable_dying()->set_node(node);
      update.mutable_dying()->set_cause(cause_of_end(*status));
      tell(update);
    }
  }

  /// Describes a wait status. Under cgroup v1 the OOM killer kills just one process and Kubernetes
  /// does not report it, so the agent checks the container's count of OOM kills itself.
  std::string cause_of_end(int status) {
    const bool was_killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    if (!is_container_ || !was_killed) return describe_exit_status(status);
    const int64_t before = std::exchange(oom_kills_, container_oom_kills());
    return oom_kills_ > before ? "was OOM-killed" : describe_exit_status(status);
  }

  void tell_of_end(uint64_t node, const std::string& cause, const std::string& last_output) {
    wire::AgentReport update;
    update.mutable_ended()->set_node(node);
    update.mutable_ended()->set_cause(cause);
    update.mutable_ended()->set_last_output(last_output);
    tell(update);
  }

  void report_stop_signals() {
    for (const int signal : signals_.take()) {
      if (signal == SIGCHLD) continue;
      wire::AgentReport update;
      update.set_terminated(true);
      tell(update);
    }
  }

  const Poller& poller_;
  SignalQueue signals_{SIGINT, SIGTERM, SIGCHLD};
  Channel channel_;
  Seconds timeout_;
  bool is_container_;
  int64_t oom_kills_ = 0;  // The container's count of OOM kills when it was last read.
  bool was_given_orders_ = false;
  bool suspended_ = false;  // Whether Ctrl-Z has suspended the supervisor, and so the children.

  WakePipe prepared_pipe_;  // Wakes `poller_` when `preparing_` is done.
  std::future<HostReadiness> preparing_;
  HostReadiness readiness_;
  std::map<uint64_t, Child> children_;  // By `node`, a process's unique number in the run.
};

wire::ConnectionInfo read_connection_info() {
  const std::string path =
      fmt::format("{}/{}", kubernetes::connection_folder, kubernetes::connection_file);
  const std::unique_ptr<FileSystem> disk = make_disk_file_system();
  wire::ConnectionInfo connection_info;
  if (disk->exists(path) && connection_info.ParseFromString(disk->read_text(path)))
    return connection_info;
  throw command_error("`edl role` is started by `edl` itself, and not by hand", "");
}

}  // namespace

void run_agent() {
  std::signal(SIGPIPE, SIG_IGN);
  allow_many_descriptors();
  const Poller poller;
  auto stream =
      make_pipe_stream(private_copy_of(STDIN_FILENO), private_copy_of(STDOUT_FILENO), poller);
  ::dup2(STDERR_FILENO, STDOUT_FILENO);  // A plug-in that prints must not cut into a message.
  Agent agent(std::move(stream), poller, host_info(), first_agent_timeout, /*is_container=*/false);
  agent.serve();
  std::_Exit(0);  // Does not wait for `prepare_host`, which may still be importing data.
}

// In a Kubernetes pod, the agent opens the connection to the supervisor (dials in) itself.
void run_pod_agent() {
  std::signal(SIGPIPE, SIG_IGN);
  allow_many_descriptors();
  const wire::ConnectionInfo connection_info = read_connection_info();
  wire::HostInfo info = host_info();
  // Tells the supervisor the address at which this pod can be reached.
  info.set_reached_at(own_address_towards(address_in(connection_info.endpoint())).value_or(""));
  const Poller poller;
  DialledStream dialled = dial(connection_info.keys(), connection_info.endpoint(),
                               environment_text(kubernetes::pod_name_variable));
  poller.add_reader(dialled.descriptor);
  Agent agent(std::move(dialled.stream), poller, info, time_to_dial_in, /*is_container=*/true);
  agent.serve();
  if (agent.was_given_orders() || agent.was_hung_up_on()) std::_Exit(0);
  throw IoError(fmt::format(
      "cannot reach the launching host at {}; run the supervisor inside the cluster, with `edl "
      "kubernetes`, or set `cluster.bind_address` and `cluster.port_range` to what pods can reach",
      connection_info.endpoint()));
}

}  // namespace edl
