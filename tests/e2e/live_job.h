// Jobs that go on until they are stopped, for a test to disturb meanwhile.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tests/e2e/harness.h"

namespace edl::test {

/// Its job.toml loads plugins/hazards.cpp. Workers dawdle until they are told to hurry, so that a
/// job lasts without taking many steps. The timeout is so long that a busy machine loses no
/// process.
struct HazardWorkspace : Workspace {
  /// `settings` are TOML lines with dotted keys, and name the model and the data.
  explicit HazardWorkspace(const std::string& settings);

  void request(const std::string& hazard) { write("hazards/" + hazard, ""); }
  void hurry() const;
  [[nodiscard]] std::vector<std::string> requests_left() const { return list("hazards"); }

  /// The result of an undisturbed run that ends at that version.
  Json undisturbed(int64_t version, const std::string& options = "");
};

/// A regression of 10 steps an epoch, under Adam with a falling rate.
extern const std::string small_job;

/// Makes a job last until it is stopped.
inline const std::string without_end = " --set train.epochs=1000000 ";

/// `edl train job.toml` without end. Every call returns with training under way again.
class LiveJob {
 public:
  LiveJob(Workspace& edl, std::string run, const std::string& options = "");

  [[nodiscard]] Running& command() { return command_; }

  /// The first answer of `edl status` in which the job is running and that meets the condition.
  Json status_when(const std::function<bool(const Json&)>& condition);
  Json status();
  void train_on(int64_t steps);

  pid_t pid_of(const std::string& role, int index);
  /// Of the master, the servers and the workers.
  std::vector<pid_t> pids();

  /// Waits for the replacement, and for training to get further than it was.
  void kill(const std::string& role, int index);
  void scale(const std::string& options);

  /// Ends it with `edl stop`, and returns the result of `train`.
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

/// What the process's descriptors lead to, as /proc names it.
std::vector<std::string> open_files(pid_t pid);

}  // namespace edl::test
