// transport/launch: starts a job's processes on this host, over ssh, under Slurm or in pods, and
// gives each its role: master, parameter server or worker. This folder may use processes, signals
// and the network, but no terminal.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "core/job/plan.h"
#include "core/supervisor/outcome.h"

namespace edl {

namespace wire {
class Profile;
class RunStatus;
}  // namespace wire

struct LaunchOptions {
  std::string logs_folder;  // Must exist.
  bool verbose = false;
  std::function<void(const wire::Profile&)> on_profile;  // If set, the job is profiled.
  bool trace = false;  // Whether a profile also records a timeline of what each process does.
  std::function<void(wire::RunStatus)> on_status;  // If set, called several times a second.
};

/// Runs a job's plan on operating system processes.
class Cluster {
 public:
  /// Checks the job's other hosts, if it has any, and chooses the number of workers from their
  /// cores if the job does not set it. Throws a UserError with the problems of all hosts. `plan`
  /// must outlive the cluster.
  Cluster(Plan& plan, const std::function<void(const Diagnostic&)>& warn);
  /// May take seconds, while Kubernetes removes the job's pods.
  ~Cluster();

  /// Starts the processes and returns when all are gone. Training goes on from the newest intact
  /// checkpoint in the run's folder, which the caller has locked. Meanwhile SIGINT, SIGTERM and
  /// SIGHUP stop the job after a checkpoint, and a second SIGINT stops it at once. SIGTSTP
  /// suspends all the job's processes.
  Outcome run(const LaunchOptions& options, Observer& observer);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

/// The main function of `edl role KIND`, the command that each started process runs.
[[noreturn]] void run_role(std::string_view kind);

}  // namespace edl
