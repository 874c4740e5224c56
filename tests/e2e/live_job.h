// Jobs that run until they are stopped, so that a test can disturb them.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tests/e2e/harness.h"

namespace edl::test {

/// A workspace whose job loads plugins/hazards.cpp. Workers sleep in each minibatch until
/// `stop_slowing_workers`, so that a job lasts without many steps. The long timeout suits a busy
/// machine.
struct FaultInjectionWorkspace : Workspace {
  /// `settings` are TOML lines with dotted keys, and name the model and the data.
  explicit FaultInjectionWorkspace(const std::string& settings);

  void request(const std::string& hazard) { write("hazards/" + hazard, ""); }
  void stop_slowing_workers() const;
  [[nodiscard]] std::vector<std::string> requests_left() const { return list("hazards"); }

  /// The result of an undisturbed run that ends at that version.
  Json undisturbed(int64_t version, const std::string& options = "");
};

/// A regression of 10 steps an epoch, under Adam with a falling rate.
extern const std::string small_job;

/// Makes a job last until it is stopped.
inline const std::string without_end = " --set train.epochs=1000000 ";

/// An endless `edl train job.toml`. Every call returns once training is under way again.
class LiveJob {
 public:
  LiveJob(Workspace& edl, std::string run, const std::string& options = "");

  [[nodiscard]] Running& command() { return command_; }

  /// Polls `edl status` until the job is running and `condition` holds, and returns that status.
  Json status_when(const std::function<bool(const Json&)>& condition);
  Json status();
  void train_on(int64_t steps);

  pid_t pid_of(const std::string& role, int index);
  /// The pids of the master, the servers and the workers.
  std::vector<pid_t> pids();

  /// Kills the process, and waits for its replacement and for training to get further.
  void kill(const std::string& role, int index);
  void scale(const std::string& options);

  /// Ends the job with `edl stop`, and returns the result of `train`.
  Json stop();

 private:
  Workspace& edl_;
  std::string run_;
  Running command_;
};

/// A zombie counts as gone, since not every container has a process that collects orphans.
bool is_gone(pid_t pid);

/// The text of a file under /proc, or nothing.
std::string proc_text(const std::string& name);

/// The targets of the process's descriptors, as /proc names them.
std::vector<std::string> open_files(pid_t pid);

}  // namespace edl::test
