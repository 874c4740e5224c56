// Each way in which a role can fail is reported with the role and the cause.
#include <fmt/core.h>

#include "tests/e2e/live_job.h"

namespace edl::test {
namespace {

const std::map<std::string, std::string> cause_by_hazard = {{"segfault", "was killed by SIGSEGV"},
                                                            {"exit", "exited with status 20"}};

}  // namespace

TEST_CASE("a crash of a worker or the master is a warning and an event, and the job finishes") {
  FaultInjectionWorkspace edl(small_job);
  const Json undisturbed = edl.undisturbed(30);
  for (const std::string role : {"worker", "master"}) {
    for (const auto& [hazard, cause] : cause_by_hazard) {
      const std::string run = fmt::format("{}-{}", role, hazard);
      edl.request(role == "master" ? run : hazard + "@5");
      const Finished finished =
          edl.run("train job.toml --json --workers 1 --set train.epochs=3 --run-dir " + run);
      INFO(finished.err);

      REQUIRE(finished.status == 0);
      CHECK(finished.json()["weights_digest"] == undisturbed["weights_digest"]);
      CHECK(finished.json()["restarts"][role] == 1);
      const std::string name = role == "master" ? "the master " : "worker 0 ";
      CHECK(contains(finished.err, name + cause + " at version"));
      CHECK(contains(finished.err, fmt::format("{}/logs/{}", run, role)));
      const std::vector<Json> faults = edl.events(run, "fault");
      REQUIRE(faults.size() == 1);
      CHECK(faults[0]["role"] == role);
      CHECK(faults[0]["cause"] == cause);
    }
  }
}

TEST_CASE("a job whose workers all keep failing ends with the first cause, and can be resumed") {
  for (const auto& [hazard, cause] : cause_by_hazard) {
    FaultInjectionWorkspace edl(small_job);
    LiveJob job(edl, "run", "--set cluster.max_restarts=2 --set checkpoint.every_steps=2");
    job.command().run_until([&] { return !edl.events("run", "checkpoint").empty(); });
    edl.request(hazard);
    const Finished failed = job.command().wait();
    INFO(failed.err);

    CHECK(failed.status == 1);
    const Json error = failed.json()["error"];
    const std::string message = error["message"];
    CHECK(error["code"] == "process_lost");
    CHECK(message.starts_with("worker "));
    CHECK(contains(message, cause));
    CHECK(contains(message, "gave up after 2 restarts"));
    CHECK(edl.result("status run")["state"] == "failed");

    REQUIRE(std::remove(edl.path("hazards/" + hazard).c_str()) == 0);
    CHECK(LiveJob(edl, "run", "--resume").stop()["start_version"] >= 2);
  }
}

TEST_CASE("a NaN loss ends the job before any shard applies it, and the checkpoints stay good") {
  FaultInjectionWorkspace edl(small_job);
  edl.stop_slowing_workers();
  edl.request("nan@16");
  const std::string train =
      "train job.toml --run-dir run --resume --workers 1 --servers 2 --set "
      "checkpoint.every_steps=2";
  const Finished failed = edl.run(train + " --json");
  INFO(failed.err);

  CHECK(failed.status == 1);
  CHECK(failed.json()["error"]["code"] == "not_finite");
  CHECK(contains(failed.err, "worker 0: the loss is NaN at version 7"));
  CHECK(failed.json()["restarts"]["worker"] == 0);

  const Json resumed = edl.result(train);
  CHECK(resumed["start_version"] >= 4);
  CHECK(resumed["weights_digest"] == edl.undisturbed(10)["weights_digest"]);
}

}  // namespace edl::test
