// Ctrl-Z suspends all of a job.
#include <algorithm>
#include <csignal>

#include "tests/e2e/ctrl_z.h"
#include "tests/e2e/live_job.h"
#include "tests/e2e/multi_host_jobs.h"

namespace edl::test {
namespace {

std::vector<pid_t> pids_in_training(MultiHostWorkspace& edl, Running& training) {
  training.run_until([&] { return edl.hosts_of("worker").size() == 2; });
  training.run_until(edl.advances_by(10));
  std::vector<pid_t> pids;
  const Json status = edl.status();
  for (const Json& process : status["processes"]) pids.push_back(process["pid"]);
  return pids;
}

}  // namespace

TEST_CASE("Ctrl-Z suspends every process, and after fg the same ones go on") {
  MultiHostWorkspace edl;
  edl.write("job.toml", endless_deepfm_job);
  Running training = start_as_shell_job(edl, "train job.toml --run-dir run --workers 2");
  const std::vector<pid_t> pids = pids_in_training(edl, training);

  ctrl_z_and_fg(training, pids);

  CHECK(pids_in_training(edl, training) == pids);
  CHECK(edl.events("run", "fault").empty());

  INFO("a second Ctrl-Z works too, and a suspended job that is killed leaves nothing");
  training.signal(SIGTSTP);
  wait_until([&] { return contains(proc_text(std::to_string(pids[0]) + "/status"), "State:\tT"); });
  training.signal(SIGKILL);
  wait_until([&] { return std::ranges::all_of(pids, is_gone); });
}

}  // namespace edl::test
