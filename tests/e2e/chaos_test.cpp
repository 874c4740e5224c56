// The drill in scripts/chaos.
#include "tests/e2e/live_job.h"

namespace edl::test {
namespace {

Finished run_drill(Workspace& edl, const std::string& line) {
  edl.set_variable("TMPDIR", edl.path());
  return edl.start_program(checkout_path("scripts/chaos"), "--edl '" + program_path() + "' " + line)
      .wait();
}

}  // namespace

TEST_CASE("the drill kills the roles that it is given, finds one digest, and leaves nothing") {
  FaultInjectionWorkspace edl(small_job + "train.epochs = 15\ncheckpoint.every_steps = 10");
  const std::vector<std::string> before = edl.list(".");
  const Finished drill = run_drill(edl, "--json --interval 0.3 --roles worker,master job.toml");
  INFO(drill.err);

  REQUIRE(drill.status == 0);
  CHECK(edl.list(".") == before);
  const Json result = drill.json();
  CHECK(result["passed"] == true);
  CHECK(result["disturbed"]["weights_digest"] == edl.undisturbed(150)["weights_digest"]);
  const Json restarts = result["disturbed"]["restarts"];
  CHECK(restarts["worker"].get<int>() + restarts["master"].get<int>() > 0);
  CHECK(restarts["server"] == 0);
  CHECK(result["goodput"] > 0);
}

TEST_CASE("the drill waits for replicas to be filled, so its kills cost no step") {
  FaultInjectionWorkspace edl(small_job + "train.epochs = 15\ncluster.replicas = 1");
  const Finished drill = run_drill(edl, "--json --interval 0.3 --roles server job.toml");
  REQUIRE_MESSAGE(drill.status == 0, drill.err);
  CHECK(drill.json()["disturbed"]["restarts"]["server"] > 0);
  CHECK(drill.json()["disturbed"]["steps_replayed"] == 0);
}

TEST_CASE("a drill that killed nothing does not pass") {
  FaultInjectionWorkspace edl(small_job);
  const Finished drill = run_drill(edl, "--interval 1000 job.toml");
  CHECK(drill.status == 1);
  CHECK(contains(drill.out, "goodput"));
  CHECK(contains(drill.err, "before the first kill"));
}

TEST_CASE("the drill refuses a mistake in its options or in the job") {
  FaultInjectionWorkspace edl(small_job);
  for (const std::string line : {"", "--roles supervisor job.toml", "--interval 0 job.toml",
                                 "--seed x job.toml", "job.toml --set train.epoch=1"}) {
    CHECK_MESSAGE(run_drill(edl, line).status == 2, line);
  }
}

}  // namespace edl::test
