// Evaluation and prediction give the same output whatever is lost on the way.
#include <csignal>
#include <sstream>

#include <fmt/core.h>

#include "tests/e2e/live_job.h"

namespace edl::test {
namespace {

/// Holds a trained run, and 1,000 minibatches to score.
struct ScoringWorkspace : FaultInjectionWorkspace {
  ScoringWorkspace()
      : FaultInjectionWorkspace(R"(
model.def = "deepfm"
data.train = "synthetic:64"
data.validation = "synthetic:3999"
data.predict = "synthetic:3999"
train.minibatch_size = 4
cluster.servers = 2
)") {
    stop_slowing_workers();
    result("train job.toml");
  }

  Finished run_losing_workers(const std::string& line) {
    for (const char* hazard : {"kill@3", "segfault@40", "freeze@70", "exit@100"}) request(hazard);
    const Finished finished = run(line);
    REQUIRE_MESSAGE(finished.status == 0, finished.err);
    CHECK(requests_left().empty());
    return finished;
  }
};

/// `edl status` knows only training runs, so this searches the command's children.
pid_t child_with_role(const Running& command, const std::string& role) {
  std::istringstream children(proc_text(fmt::format("{0}/task/{0}/children", command.pid())));
  for (pid_t child = 0; children >> child;) {
    const std::string words = std::string("role") + '\0' + role;
    if (contains(proc_text(fmt::format("{}/cmdline", child)), words)) return child;
  }
  return 0;
}

}  // namespace

TEST_CASE("evaluation and prediction count each record once although workers die and freeze") {
  ScoringWorkspace edl;
  const Finished evaluated = edl.run_losing_workers("evaluate job.toml --json");
  CHECK(evaluated.json() == edl.result("evaluate job.toml"));
  CHECK(evaluated.json()["records"] == 3999);
  CHECK(contains(evaluated.err, "was killed by SIGSEGV"));

  const std::string predicted = edl.run_losing_workers("predict job.toml").out;
  CHECK(predicted == edl.run("predict job.toml").out);
  CHECK(lines_of(predicted).size() == 1 + 3999);
}

TEST_CASE("a prediction that loses its master or a server starts again, and doubles no row") {
  ScoringWorkspace edl;
  const std::string expected = edl.run("predict job.toml").out;
  for (const std::string role : {"master", "server"}) {
    const std::string output = role + ".csv";
    edl.request("freeze@900");
    Running command = edl.start("predict job.toml --workers 1 --output " + output);
    command.run_until([&] { return edl.requests_left().empty(); });
    CHECK_FALSE(edl.exists(output));

    const pid_t victim = child_with_role(command, role);
    REQUIRE(victim > 0);
    const pid_t frozen = child_with_role(command, "worker");
    REQUIRE(frozen > 0);
    REQUIRE(::kill(victim, SIGKILL) == 0);
    if (role == "master") REQUIRE(::kill(frozen, SIGCONT) == 0);  // It outlives the master.
    CHECK(command.wait().status == 0);
    CHECK(edl.read(output) == expected);
  }
}

TEST_CASE("a prediction that is killed leaves no file under the name that was asked for") {
  ScoringWorkspace edl;
  edl.set_variable("TMPDIR", edl.path());
  edl.request("freeze@900");
  Running command = edl.start("predict job.toml --workers 1 --output out.csv");
  command.run_until([&] { return edl.requests_left().empty(); });
  command.signal(SIGKILL);
  command.wait();

  for (const std::string& name : edl.list(".")) {
    if (name.starts_with("out")) CHECK(name.ends_with(".partial"));
  }
  CHECK_FALSE(edl.exists("out.csv"));
}

}  // namespace edl::test
