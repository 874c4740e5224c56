// core/supervisor: the role that keeps a job's processes running. It asks for starts and kills
// through its outbox, reads checkpoints, and includes no other role.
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
  uint64_t run = 0;  // Drawn at random for each command.
  std::string endpoint;
  std::vector<HostOptions> hosts;  // Empty when the job runs on this host alone.
  std::string logs_folder;
  bool verbose = false;
  std::function<void(const wire::Profile&)> on_profile;  // If set, the job is profiled.
  bool trace = false;
};

/// The failure code by which a process reports that it received SIGTERM.
inline constexpr const char* terminated_code = "terminated";

struct ProcessEnd {
  std::string cause;        // "was killed by SIGSEGV", "exited with status 20".
  std::string last_output;  // What it printed outside its log lines, if anything.
};

/// Keeps a job's processes running. A lost worker, master or replica is replaced, and a lost
/// server by its replica. A server without one, and a change in the number of servers, end the
/// generation, and a new one begins from the newest whole checkpoint.
class Supervisor final : public Role {
 public:
  Supervisor(const Plan& plan, FileSystem& files, Observer& observer, SupervisorOptions options);

  /// Must be called once for every start, even for a start that fails.
  void process_ended(Instant now, NodeId node, const ProcessEnd& end);
  /// May come before `process_ended`, so that a replica need not wait for its server's exit.
  void process_is_dying(Instant now, NodeId node, const ProcessEnd& end);
  /// Reports that a host is ready with `cores` (`problem` is empty) or lost. The ends of a lost
  /// host's processes are reported afterwards.
  void host_changed(Instant now, const std::string& host, const std::string& problem,
                    int64_t cores = 1);
  /// Reports the pod that now stands for a host.
  void pod_changed(const std::string& host, const PodStatus& pod);
  /// The first signal stops the job after a checkpoint, and a later SIGINT at once.
  void interrupt(Instant now, int signal);

  /// What `edl status` shows.
  [[nodiscard]] wire::RunStatus status() const;
  /// Set once every process is gone.
  [[nodiscard]] const std::optional<Outcome>& outcome() const { return outcome_; }

 private:
  enum class Stage : uint8_t { draining, finding_checkpoint, running };

  void on_start() override;
  void on_tick() override;
  void on_message(Message message) override;
  void on_failure(const wire::Failure& failure) override;

  void take_report(const wire::Report& report);
  void take_heartbeat(NodeId sender, const wire::Heartbeat& heartbeat);
  /// Frees memory by ending the replicas, unless the job asks for them.
  void drop_default_replicas();
  void take_failure(const wire::Peer& peer, const wire::Failure& failure);
  void take_control(const wire::Control& control);
  void change_hosts(const wire::Control& control);
  void lose_host(const std::string& host, const std::string& problem);
  void lose_pod(const std::string& host, const std::string& problem);
  void give_up(Diagnostic error);
  void handle_loss(NodeId node, const ProcessEnd& end);
  /// Returns what happens next, for the user.
  std::string recover_from(const wire::Peer& lost, std::optional<int> shard, Instant restart_at);
  void fail(Diagnostic error, bool users_mistake = false);
  void end(Outcome::Status status);
  void end_generation();

  void reconcile();
  void release_leaving_hosts();
  /// Adds and drops hosts until each process that is wanted has its pod.
  void keep_pods();
  void limit_wait_for_pods();
  [[nodiscard]] std::string spare_pod_of(int shard) const;
  [[nodiscard]] std::set<std::string> wanted_pods() const;
  void make_room_for_pod();
  void begin_generation(const StartingPoint& point);
  [[nodiscard]] bool is_allreduce() const { return plan_.job.cluster.is_allreduce(); }
  [[nodiscard]] int wanted_shards() const { return is_allreduce() ? workers_ : servers_; }
  [[nodiscard]] bool wants_replicas() const;
  [[nodiscard]] bool wants_pause() const;
  void send_update();
  [[nodiscard]] std::string name_of(const wire::Peer& peer) const;
  [[nodiscard]] std::string log_hint(const wire::Peer& peer) const;
  [[nodiscard]] std::string state_name() const;

  const Plan& plan_;
  FileSystem& files_;
  Observer& observer_;
  SupervisorOptions options_;
  HostMap hosts_;
  std::map<std::string, std::string> refused_hosts_;  // Why each host could not be added.
  ProcessTable processes_;
  RunHistory history_;
  RestartBudget worker_budget_;
  RestartBudget budget_;  // For all but workers, and for the loss of all hosts.

  Stage stage_ = Stage::draining;
  Instant began_{};
  Instant next_generation_at_{};
  bool ended_cleanly_ = false;  // The last generation ended with a checkpoint of all its steps.
  CheckpointSearch search_;     // For the next generation.
  bool table_files_unverified_ =
      false;  // Only this generation's servers verify its checkpoint's parts.
  int workers_;
  int servers_;
  bool is_crowded_ = false;  // Some host has lacked the memory for its servers and replicas.
  bool stop_wanted_ = false;
  int64_t ticks_without_pods_ = 0;
  // The processes that give up their pods until training goes on, to make room for a needed pod.
  std::set<std::string> withdrawn_workers_;
  bool replicas_are_withdrawn_ = false;
  int signal_ = 0;
  Instant signalled_at_{};

  std::optional<Outcome> ending_;  // The outcome, while the processes are still ending.
  std::optional<Outcome> outcome_;
};

}  // namespace edl
