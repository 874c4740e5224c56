// Real processes are killed, frozen and scaled, and the result is that of an undisturbed job.
#include <csignal>

#include <fmt/core.h>

#include "tests/e2e/live_job.h"

namespace edl::test {
namespace {

constexpr int64_t checkpoint_interval = 10;

void lose_workers(LiveJob& job) {
  job.kill("worker", 0);  // The only one.
  job.scale("--workers 3 --servers 3");
  job.kill("worker", 1);
  job.kill("worker", 2);
  job.scale("--workers 2");

  const pid_t frozen = job.pid_of("worker", 0);
  REQUIRE(::kill(frozen, SIGSTOP) == 0);
  job.train_on(8);
  REQUIRE(::kill(frozen, SIGCONT) == 0);
  job.train_on(8);
  CHECK(job.pid_of("worker", 0) == frozen);
}

void lose_state(LiveJob& job, const std::string& role, int index) {
  const int64_t before = job.status()["steps_replayed"];
  job.kill(role, index);
  if (role == "master") CHECK(job.status()["steps_replayed"] == before);
  // One checkpoint may still be on its way to the disk when the next falls due.
  CHECK(job.status()["steps_replayed"] <= before + (2 * checkpoint_interval));
}

/// Disturbs the job, lets it finish an epoch, and returns its result.
Json survive_everything(FaultInjectionWorkspace& edl, int64_t steps_per_epoch,
                        int64_t least_epochs = 1) {
  const std::string saving = fmt::format("--set checkpoint.every_steps={}", checkpoint_interval);
  LiveJob job(edl, "run", "--workers 1 --servers 1 " + saving);
  lose_workers(job);
  CHECK(job.status()["steps_replayed"] == 0);
  lose_state(job, "server", 2);
  lose_state(job, "master", 0);
  lose_state(job, "server", 0);
  job.scale("--servers 2");
  lose_state(job, "master", 0);
  lose_state(job, "server", 1);
  lose_state(job, "master", 0);

  const Json stopped = job.stop();
  CHECK(stopped["restarts"] == Json{{"worker", 3}, {"server", 3}, {"master", 3}});
  CHECK(edl.events("run", "rollback").size() == 3);
  const int64_t epochs = (stopped["model_version"].get<int64_t>() / steps_per_epoch) + 1;
  edl.stop_slowing_workers();
  return edl.result(fmt::format("train job.toml --run-dir run --resume --set train.epochs={}",
                                std::max(epochs, least_epochs)));
}

/// 25 steps an epoch, of which the last has one slot with one record.
void check_sync_job(const std::string& model) {
  FaultInjectionWorkspace edl(model + R"(
data.train = "synthetic:97"
data.validation = "synthetic:9"
train.minibatch_size = 2
)");
  const Json disturbed = survive_everything(edl, 25);
  const int64_t version = disturbed["model_version"];
  const Json undisturbed = edl.undisturbed(version);

  CHECK(disturbed["weights_digest"] == undisturbed["weights_digest"]);
  CHECK(disturbed["records_trained"] == version / 25 * 97);
  CHECK(disturbed["metrics"] == undisturbed["metrics"]);
  CHECK(edl.result("evaluate job.toml --checkpoint run")["metrics"] == disturbed["metrics"]);
}

}  // namespace

TEST_CASE("mnist ends with the undisturbed weights and statistics, whatever is killed") {
  check_sync_job("model.def = 'mnist'");
}

TEST_CASE("deepfm ends with the undisturbed weights and tables, whatever is killed") {
  check_sync_job("model.def = 'deepfm'");
}

TEST_CASE("din ends with the undisturbed weights and tables, whatever is killed") {
  check_sync_job("model.def = 'din'");
}

TEST_CASE("mmoe ends with the undisturbed weights and scores of its tasks, whatever is killed") {
  check_sync_job("model.def = 'mmoe'\ntask.click.weight = 2\ntask.kind.type = 'multiclass'");
}

// At each boundary the master also fails a job whose shards differ in versions or records.
TEST_CASE("an async job applies every minibatch once and reaches its score, whatever is killed") {
  FaultInjectionWorkspace edl(R"(
model.def = "deepfm"
data.train = "synthetic:3997"
data.validation = "synthetic:1000"
train.mode = "async"
train.minibatch_size = 32
)");
  const Json result = survive_everything(edl, 125, 2);
  const int64_t version = result["model_version"];
  CHECK(version % 125 == 0);
  CHECK(result["records_trained"] == version / 125 * 3997);
  CHECK(result["metrics"]["auc"] > 0.85);  // An undisturbed job reaches 0.9.
}

TEST_CASE("a worker that stays frozen is killed and replaced after the timeout") {
  FaultInjectionWorkspace edl(small_job);
  LiveJob job(edl, "run", "--workers 1 --set cluster.worker_timeout_seconds=2");
  const pid_t frozen = job.pid_of("worker", 0);
  REQUIRE(::kill(frozen, SIGSTOP) == 0);
  job.command().run_until([&] { return is_gone(frozen); });
  job.train_on(2);

  const Json stopped = job.stop();
  CHECK(contains(job.command().err(), "worker 0 stopped answering"));
  CHECK(stopped["weights_digest"] == edl.undisturbed(stopped["model_version"])["weights_digest"]);
}

}  // namespace edl::test
