// Finds the nodes of a Slurm allocation, and starts on each an agent: the process that starts and
// watches the job's processes there.
#include <algorithm>
#include <map>
#include <sstream>

#include <absl/strings/match.h>
#include <fmt/core.h>

#include "core/base/text.h"
#include "transport/launch/host_access.h"
#include "transport/launch/slurm_text.h"
#include "transport/launch/time_limit.h"
#include "transport/machine.h"

namespace edl {
namespace {

constexpr int attempts_at_sinfo = 4;

/// A Slurm command without the user's environment settings, which could filter its rows or redirect
/// its streams.
CommandLine slurm_command(const std::vector<std::string>& words) {
  return {.program = words.at(0),
          .argv = words,
          .dropped_env_prefixes = {"SQUEUE_", "SINFO_", "SCONTROL_",
                                   "SLURM_CLUSTERS=", "SLURM_HINT=", "SLURM_STD",
                                   "SRUN_INPUT=", "SRUN_OUTPUT=", "SRUN_ERROR="}};
}

bool controller_was_busy(const std::string& error) {
  return absl::StrContains(error, "timed out") || absl::StrContains(error, "Unable to contact") ||
         absl::StrContains(error, "Unexpected message");
}

/// Returns one line for each node of the Slurm node list `list`: its name and its address.
std::string node_addresses(const std::string& list) {
  for (int attempt = 1;; ++attempt) {
    try {
      return CapturedCommand(slurm_command({"sinfo", "-a", "-h", "-N", "-n", list, "-o", "%N %o"}))
          .output();
    } catch (const IoError& error) {
      if (attempt == attempts_at_sinfo || !controller_was_busy(error.what())) throw;
    }
  }
}

/// Names a task of a job array like "123_4", because one task's job id is also the array's, which
/// squeue takes to mean all the tasks.
std::string job_id_for_squeue() {
  const std::string task = environment_text("SLURM_ARRAY_TASK_ID");
  return task.empty() ? environment_text("SLURM_JOB_ID")
                      : environment_text("SLURM_ARRAY_JOB_ID") + "_" + task;
}

/// The nodes of the allocation that this process runs in, with one job step on each. Here, to log
/// in to a node is to start its agent with srun.
class SlurmAccess final : public LoginAccess {
 public:
  explicit SlurmAccess(const ClusterOptions& cluster)
      : job_id_(environment_text("SLURM_JOB_ID")),
        own_node_(environment_text("SLURMD_NODENAME")),
        edl_path_(remote_program(cluster)) {
    int components = 0;
    std::istringstream(environment_text("SLURM_HET_SIZE")) >> components;
    if (components == 0) add_nodes(std::nullopt);
    for (int component = 0; component < components; ++component) add_nodes(component);
    // This node comes first, so that a lone parameter server runs here.
    std::ranges::stable_partition(hosts_,
                                  [&](const HostOptions& host) { return host.name == own_node_; });
  }

  [[nodiscard]] std::vector<HostOptions> hosts() const override { return hosts_; }

  [[nodiscard]] CommandLine agent_command(const std::string& host) const override {
    // When a Slurm job ends, srun may kill its job step at once. So this node's agent is a direct
    // child, whose processes survive to finish their training steps and write the checkpoint.
    if (host == own_node_) {
      return {.program = own_executable_path, .argv = {program_invocation_name, "role", "agent"}};
    }
    const Node& node = nodes_.at(host);
    std::vector<std::string> words = {"srun",
                                      "--jobid=" + job_id_,
                                      "--job-name=edl-agent",
                                      "--nodelist=" + host,
                                      "--nodes=1",
                                      "--ntasks=1",
                                      "--ntasks-per-node=1",
                                      fmt::format("--cpus-per-task={}", node.cpus),
                                      "--overlap",
                                      "--no-kill",
                                      "--cpu-bind=none",
                                      "--mpi=none",
                                      "--export=ALL"};
    if (node.component) words.push_back(fmt::format("--het-group={}", *node.component));
    words.insert(words.end(), {edl_path_, "role", "agent"});
    return slurm_command(words);
  }

  /// How many srun commands may start at once. Slurm's controller has 256 threads for the cluster.
  [[nodiscard]] int64_t logins_at_once() const override { return 64; }

  /// Skips srun's last line, which blames the job id whatever the cause.
  [[nodiscard]] std::string failure_line(const std::string& errors) const override {
    return last_line(errors.substr(0, errors.rfind("srun: Check SLURM_JOB_ID")));
  }

  [[nodiscard]] bool was_overloaded(int /*status*/, const std::string& last_output) const override {
    return controller_was_busy(last_output);
  }

  [[nodiscard]] std::string hint_for_failed_agent(const std::string& /*host*/,
                                                  int /*status*/) const override {
    return fmt::format("every node needs this same build at {}, or at `cluster.edl_path`",
                       backticked(edl_path_));
  }

  [[nodiscard]] std::string address_of(const std::string& host,
                                       const std::string& /*reached_at*/) const override {
    return nodes_.at(host).address;
  }

  [[nodiscard]] int64_t cores_of(const std::string& host, int64_t usable) const override {
    return std::min(usable, nodes_.at(host).cpus);
  }

  /// Whether the allocation's time limit is so near that the job must stop. Polls squeue for it.
  [[nodiscard]] bool time_is_up(Instant now) override {
    time_limit_.tick(now);
    try {
      if (squeue_ && squeue_->has_ended()) {
        time_limit_.take_answer(now, least_time_left(std::exchange(squeue_, nullptr)->output()));
      } else if (!squeue_ && time_limit_.should_ask(now)) {
        squeue_ = std::make_unique<CapturedCommand>(
            slurm_command({"squeue", "-h", "-j", job_id_for_squeue(), "-o", "%L"}));
      }
    } catch (const IoError&) {
      time_limit_.take_answer(now, std::nullopt);
    }
    return time_limit_.is_near(now);
  }

 private:
  struct Node {
    std::string address;
    int64_t cpus = 0;
    std::optional<int> component;  // Set only in a heterogeneous job.
  };

  void add_nodes(std::optional<int> component) {
    const auto variable = [&](const std::string& name) {
      return environment_text(
          (component ? fmt::format("{}_HET_GROUP_{}", name, *component) : name).c_str());
    };
    const std::string list = variable("SLURM_JOB_NODELIST");
    const std::vector<int64_t> cpus = parse_cpus_per_node(variable("SLURM_JOB_CPUS_PER_NODE"));
    if (job_id_.empty() || list.empty() || cpus.empty()) {
      refuse_key("cluster.launcher", "the launcher is `slurm`, but this is no Slurm allocation",
                 "run `edl` inside `sbatch` or `salloc`, or add "
                 "`--set cluster.launcher=local`");
    }
    std::istringstream names(
        CapturedCommand(slurm_command({"scontrol", "show", "hostnames", list})).output());
    for (const int64_t count : cpus) {
      std::string name;
      if (!(names >> name)) throw IoError("Slurm names too few nodes for " + backticked(list));
      const Node node{.address = name, .cpus = count, .component = component};
      if (nodes_.emplace(name, node).second) hosts_.push_back({.name = name});
    }
    std::istringstream addresses(node_addresses(list));
    for (std::string name, address; addresses >> name >> address;) {
      if (nodes_.contains(name)) nodes_[name].address = address;
    }
  }

  std::string job_id_;
  std::string own_node_;
  std::string edl_path_;
  std::vector<HostOptions> hosts_;
  std::map<std::string, Node> nodes_;
  TimeLimit time_limit_;
  std::unique_ptr<CapturedCommand> squeue_;  // Null unless a query is running.
};

}  // namespace

std::unique_ptr<HostAccess> make_slurm_access(const ClusterOptions& cluster) {
  return std::make_unique<SlurmAccess>(cluster);
}

}  // namespace edl
