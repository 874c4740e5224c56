#include "tests/e2e/ctrl_z.h"

#include <algorithm>
#include <csignal>
#include <thread>

#include <fmt/core.h>

#include "tests/e2e/live_job.h"

namespace edl::test {
namespace {

constexpr std::chrono::seconds shell_job_timeout{4};

bool is_suspended(pid_t pid) {
  const std::string status = proc_text(fmt::format("{}/status", pid));
  REQUIRE_MESSAGE(!status.empty(), "a process has ended");
  return contains(status, "State:\tT");
}

}  // namespace

Running start_as_shell_job(Workspace& edl, const std::string& line) {
  return edl.start_program(
      "perl",
      fmt::format("-e 'setpgrp; exec @ARGV' '{}' {} --set cluster.worker_timeout_seconds={}",
                  program_path(), line, shell_job_timeout.count()));
}

void ctrl_z_and_fg(Running& command, std::vector<pid_t> roles) {
  roles.push_back(command.pid());
  command.signal(SIGTSTP);
  command.run_until([&] { return std::ranges::all_of(roles, is_suspended); });
  std::this_thread::sleep_for(shell_job_timeout + std::chrono::seconds(1));
  CHECK(std::ranges::all_of(roles, is_suspended));
  command.signal(SIGCONT);
}

}  // namespace edl::test
