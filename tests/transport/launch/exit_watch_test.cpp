#include "transport/launch/exit_watch.h"

#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

#include "transport/launch/child_process.h"

namespace edl {

TEST_CASE("a killed child's status is seen before it is waited for, and a stopped child has none") {
  ChildProcess child({.program = "sleep", .argv = {"sleep", "1000"}},
                     {.input = STDIN_FILENO, .output = STDOUT_FILENO, .errors = STDERR_FILENO});
  CHECK_FALSE(ExitWatch(child.pid()).poll().has_value());
  child.set_suspended(true);
  siginfo_t stopped{};
  REQUIRE(::waitid(P_PID, child.pid(), &stopped, WSTOPPED | WNOWAIT) == 0);
  CHECK_FALSE(ExitWatch(child.pid()).poll().has_value());

  child.kill();
  siginfo_t ended{};
  REQUIRE(::waitid(P_PID, child.pid(), &ended, WEXITED | WNOWAIT) == 0);
  ExitWatch watch(child.pid());
  CHECK(describe_exit_status(watch.poll().value_or(0)) == "was killed by SIGKILL");
  CHECK_FALSE(watch.poll().has_value());
}

}  // namespace edl
