// core/supervisor: keeps a job's processes (master, parameter servers, workers) running. It only
// requests starts and kills, through an outbox that its caller acts on. It reads checkpoints, and
// includes no code of the master, the servers or the workers.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "core/base/file_system.h"
#include "core/job/plan.h"
#include "core/runtime/role.h"
#include "core/supervisor/outcome.h"
#include "core/supervisor/process_table.h"
#include "core/supervisor/restart_budget.h"
#include "core/supervisor/run_history.h"

namespace edl {

struct SupervisorOptions {
  uint64_t run = 0;                // An id that is drawn at random for each `edl` command.
  std::string endpoint;            // Where the other processes reach the supervisor.
  std::vector<HostOptions> hosts;  // Empty when the job runs on this host alone.
  std::string logs_folder;
  bool verbose = false;
  std::function<void(const wire::Profile&)> on_profile;  // If set, the job is profiled.
  bool trace = false;  // Whether profiles also hold a timeline of the timed operations.
};

/// The failure code by which a process reports that it received SIGTERM.
inline constexpr const char* terminated_code = "terminated";

struct ProcessEnd {
  std::string cause;        // "was killed by SIGSEGV", "exited with status 20".
  std::string last_output;  // What the process printed outside its log lines, if anything.
};

/// Keeps a job's processes running. A lost worker, master or replica (a server's standby copy) is
/// replaced, and a lost server's replica takes over. Losing a server that has no replica, or
/// changing the number of servers, restarts all processes from the newest intact checkpoint. Each
/// such start of all processes begins a new generation.
class Supervisor final : public Role {
 public:
  Supervisor(const Plan& plan, FileSystem& files, Observer& observer, SupervisorOptions options);

  /// Must be called once for each process that was requested, even one that failed to start.
  void process_ended(Instant now, NodeId node, const ProcessEnd& end);
  /// May come before `process_ended`, so that a replica need not wait for its server's exit.
  void process_is_dying(Instant now, NodeId node, const ProcessEnd& end);
  /// Reports that a host is ready with `cores` (`problem` is empty) or lost. The ends of a lost
  /// host's processes are reported afterwards.
  void host_changed(Instant now, const std::string& host, const std::string& problem,
                    int64_t cores = 1);
  /// Reports the status of the Kubernetes pod that now acts as `host`.
  void pod_changed(const std::string& host, const PodStatus& pod);
  /// The first signal stops the job after a checkpoint. A later SIGINT stops it at once.
  void interrupt(Instant now, int signal);

  /// What `edl status` shows.
  [[nodiscard]] wire::RunStatus status() const;
  /// Set once every process is gone.
  [[nodiscard]] const std::optional<Outcome>& outcome() const { return outcome_; }

 private:
  /// In `draining`, the next generation waits for the old processes to end and for enough hosts.
  enum class Stage : uint8_t { draining, finding_checkpoint, running };

  void on_start() override;
  void on_tick() override;
  void on_message(Message message) override;
  void on_failure(const wire::Failure& failure) override;

  /// A report is the master's account of the job's progress.
  void take_report(const wire::Report& report);
  void take_heartbeat(NodeId sender, const wire::Heartbeat& heartbeat);
  /// Called when a host is short of memory. Ends the replicas if they run only by default, that is,
  /// if the job does not set `cluster.replicas`.
  void drop_default_replicas();
  void take_failure(const wire::Peer& peer, const wire::Failure& failure);
  /// A control is a request from another `edl` command, such as to scale or stop the job.
  void take_control(const wire::Control& control);
  void change_hosts(const wire::Control& control);
  void lose_host(const std::string& host, const std::string& problem);
  void lose_pod(const std::string& host, const std::string& problem);
  /// Fails the job because it has used up `cluster.max_restarts`.
  void give_up(Diagnostic error);
  void handle_loss(NodeId node, const ProcessEnd& end);
  /// Arranges the recovery from a lost process, and returns a description of it for the user.
  std::string recover_from(const wire::Peer& lost, std::optional<int> shard, Instant restart_at);
  void fail(Diagnostic error, bool users_mistake = false);
  void end(Outcome::Status status);
  void end_generation();

  /// Starts whichever processes are missing, begins the next generation, or sets the outcome.
  void reconcile();
  /// Lets go of each host that is to be removed, once no process is left on it.
  void release_leaving_hosts();
  /// On Kubernetes, where each host is a pod, requests the missing pods and drops unwanted ones.
  void match_pods_to_processes();
  void limit_wait_for_pods();
  /// The host name of the pod for the shard's replica.
  [[nodiscard]] std::string replica_pod_of(int shard) const;
  [[nodiscard]] std::set<std::string> wanted_pods() const;
  /// Deletes replicas' or workers' pods, to make room in the cluster for a pod that is needed.
  void make_room_for_pod();
  void begin_generation(const StartingPoint& point);
  [[nodiscard]] bool is_allreduce() const { return plan_.job.cluster.is_allreduce(); }
  /// A shard is one server's part of the model's state. With all-reduce, each worker holds one.
  [[nodiscard]] int wanted_shards() const { return is_allreduce() ? workers_ : servers_; }
  [[nodiscard]] bool wants_replicas() const;
  /// Whether the master should save a checkpoint and stop, which ends the generation.
  [[nodiscard]] bool wants_master_stopped() const;
  void send_update_to_master();
  [[nodiscard]] std::string name_of(const wire::Peer& peer) const;
  /// A hint for an error message, which says where the process's log is.
  [[nodiscard]] std::string log_hint(const wire::Peer& peer) const;
  [[nodiscard]] std::string state_name() const;  // For `edl status`, such as "running".

  const Plan& plan_;
  FileSystem& files_;
  Observer& observer_;
  SupervisorOptions options_;
  HostMap hosts_;
  std::map<std::string, std::string> refused_hosts_;  // Why each host could not be added.
  ProcessTable processes_;
  RunHistory history_;
  RestartBudget worker_budget_;
  RestartBudget non_worker_budget_;  // Spent when a non-worker is lost, or all hosts are.

  Stage stage_ = Stage::draining;
  Instant began_{};
  Instant next_generation_at_{};
  bool ended_cleanly_ = false;  // The last generation ended with a checkpoint of all its steps.
  CheckpointSearch search_;     // How to find the next generation's checkpoint.
  // The checkpoint's embedding table files were left for the servers to verify as they load them.
  bool table_files_unverified_ = false;
  int workers_;  // This and `servers_` are the numbers wanted.
  int servers_;
  bool is_crowded_ = false;  // Some host has lacked the memory for its servers and replicas.
  bool stop_wanted_ = false;
  int64_t ticks_without_pods_ = 0;
  // The processes that give up their pods until training resumes, to make room for a needed pod.
  std::set<std::string> withdrawn_workers_;
  bool replicas_are_withdrawn_ = false;
  int signal_ = 0;  // The signal that interrupted the job, or 0.
  Instant signalled_at_{};

  std::optional<Outcome> pending_outcome_;  // The outcome, while the processes are still ending.
  std::optional<Outcome> outcome_;
};

}  // namespace edl
