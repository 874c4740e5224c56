// With a replica of each shard, no single loss of a real process costs a step.
#include <csignal>

#include <fmt/core.h>

#include "tests/e2e/live_job.h"

namespace edl::test {
namespace {

/// Such a job has no checkpoint to go back to before it ends.
const std::string with_replicas = R"(
cluster.replicas = 1
checkpoint.every_steps = 1000000000
data.train = "synthetic:97"
train.minibatch_size = 2
)";

void await_replicas(LiveJob& job) {
  job.status_when([](const Json& status) { return status["unprotected"].empty(); });
}

void kill_once_replicated(LiveJob& job, const std::string& role, int index) {
  await_replicas(job);
  job.kill(role, index);
}

void freeze_once_replicated(LiveJob& job, const std::string& role, int index) {
  await_replicas(job);
  const pid_t frozen = job.pid_of(role, index);
  REQUIRE(::kill(frozen, SIGSTOP) == 0);
  job.command().run_until([&] { return is_gone(frozen); });
  job.train_on(2);
}

Json stop_with_no_step_lost(FaultInjectionWorkspace& edl, LiveJob& job) {
  CHECK(edl.events("run", "checkpoint").empty());
  Json stopped = job.stop();
  INFO(job.command().err());
  CHECK(stopped["steps_replayed"] == 0);
  CHECK(edl.events("run", "start").size() == 1);
  return stopped;
}

void check_digest(FaultInjectionWorkspace& edl, const Json& stopped) {
  const Json undisturbed = edl.undisturbed(stopped["model_version"], "--set cluster.replicas=0");
  CHECK(stopped["weights_digest"] == undisturbed["weights_digest"]);
  CHECK(stopped["records_trained"] == undisturbed["records_trained"]);
}

void kill_and_freeze_each(const std::string& model, int shards) {
  FaultInjectionWorkspace edl(model + with_replicas);
  LiveJob job(edl, "run",
              fmt::format("--servers {} --set cluster.worker_timeout_seconds=2", shards));
  for (const auto harm : {kill_once_replicated, freeze_once_replicated}) {
    harm(job, "master", 0);
    for (int shard = 0; shard < shards; ++shard) {
      harm(job, "server", shard);
      harm(job, "replica", shard);
    }
  }
  const Json stopped = stop_with_no_step_lost(edl, job);
  CHECK(stopped["restarts"]["server"] >= 4 * shards);
  check_digest(edl, stopped);
}

}  // namespace

TEST_CASE("mnist loses no step when its master, server and replica are killed and frozen") {
  kill_and_freeze_each("model.def = 'mnist'", 1);
}

TEST_CASE("deepfm loses no step, row or count when each of its copies is killed and frozen") {
  kill_and_freeze_each(R"(
model.def = "deepfm"
features.rare = { columns = "c1*", min_count = 2, expire_after_steps = 10 }
)",
                       2);
}

TEST_CASE("under all-reduce with replicas a lost worker costs no step, and the job still scales") {
  FaultInjectionWorkspace edl("model.def = 'deepfm'\ncluster.strategy = 'allreduce'" +
                              with_replicas);
  LiveJob job(edl, "run");
  kill_once_replicated(job, "worker", 0);
  kill_once_replicated(job, "worker", 1);
  kill_once_replicated(job, "server", 0);
  CHECK(edl.events("run", "start").size() == 1);
  job.scale("--workers 3");

  const Json stopped = job.stop();
  CHECK(stopped["steps_replayed"] == 0);
  check_digest(edl, stopped);
}

TEST_CASE("an async job with replicas applies every minibatch once") {
  FaultInjectionWorkspace edl("model.def = 'deepfm'\ntrain.mode = 'async'" + with_replicas);
  LiveJob job(edl, "run", "--servers 2");
  for (const char* role : {"server", "master", "replica", "server"})
    kill_once_replicated(job, role, 0);

  const Json stopped = stop_with_no_step_lost(edl, job);
  CHECK(stopped["records_trained"] == edl.undisturbed(stopped["model_version"])["records_trained"]);
}

TEST_CASE("losing both copies of a shard goes back to the checkpoint, with the same weights") {
  FaultInjectionWorkspace edl("model.def = 'deepfm'" + with_replicas);
  LiveJob job(edl, "run");
  await_replicas(job);
  CHECK(contains(edl.run("status run").out, "no shard"));
  const pid_t server = job.pid_of("server", 0);
  const pid_t replica = job.pid_of("replica", 0);
  REQUIRE(::kill(replica, SIGSTOP) == 0);
  REQUIRE(::kill(server, SIGKILL) == 0);
  CHECK(job.status_when([](const Json& now) { return now["restarts"]["server"] == 1; })
            .at("unprotected") == Json::array({0}));
  REQUIRE(::kill(replica, SIGKILL) == 0);
  job.status_when([](const Json& now) { return now["steps_replayed"] > 0; });
  job.train_on(2);

  check_digest(edl, job.stop());
  CHECK(edl.events("run", "rollback").size() == 1);
}

}  // namespace edl::test
