// All-reduce, and clusters far larger than the machine, train the weights of the smallest cluster.
#include <csignal>

#include <fmt/core.h>

#include "tests/e2e/multi_host_jobs.h"

namespace edl::test {
namespace {

constexpr std::string_view allreduce_job = R"([model]
def = "mnist"

[data]
train = "synthetic:50"

[train]
minibatch_size = 4
grads_to_wait = 3

[cluster]
threads = 1
strategy = "allreduce"
)";

}  // namespace

TEST_CASE("all-reduce trains the parameter server's weights with 1, 2 and 3 workers") {
  MultiHostWorkspace edl;
  edl.write("job.toml", allreduce_job);
  const Json expected = edl.result("train job.toml --set cluster.strategy=parameter_server");
  for (const char* workers : {"1", "2", "3"}) {
    const Json outcome =
        edl.result(fmt::format("train job.toml --run-dir {0} --workers {0}", workers));
    CHECK(outcome["weights_digest"] == expected["weights_digest"]);
    CHECK_FALSE(edl.exists(fmt::format("{}/logs/server-0.log", workers)));
  }
}

TEST_CASE("under all-reduce a lost worker costs a generation, and scaling reshards") {
  MultiHostWorkspace edl;
  edl.write("job.toml", std::string(endless_deepfm_job) + "strategy = 'allreduce'\nworkers = 2\n");
  Running training = edl.start("train job.toml --run-dir run --json");
  training.run_until(edl.advances_by(10));
  CHECK(edl.hosts_of("server").empty());

  REQUIRE(::kill(edl.status()["processes"].back()["pid"].get<pid_t>(), SIGKILL) == 0);
  training.run_until([&] { return contains(training.err(), "going back to the last checkpoint"); });
  edl.result("scale run --workers 3");
  training.run_until(edl.advances_by(10));
  edl.result("stop run");

  const Json outcome = training.wait().json();
  CHECK(outcome["restarts"]["worker"] == 1);
  edl.check_local_digest(outcome);
}

TEST_CASE("32 workers and 4 servers finish a job with the weights of 1 worker and 1 server") {
  MultiHostWorkspace edl;
  edl.write("job.toml", R"([model]
def = "deepfm"
params = "hidden=[64];embedding_dim=8"

[data]
train = "synthetic:2560"

[train]
minibatch_size = 4
grads_to_wait = 32
epochs = 100000

[cluster]
threads = 1
worker_timeout_seconds = 120
)");
  // A short job would be over before the last worker had started, so its end is set afterwards.
  Running training = edl.start("train job.toml --run-dir run --json --workers 32 --servers 4");
  training.run_until([&] { return edl.hosts_of("worker").size() == 32; });
  training.run_until(edl.advances_by(5));
  edl.result("stop run");
  const auto last = training.wait().json()["model_version"].get<int64_t>() + 5;

  const Json outcome = edl.result(fmt::format(
      "train job.toml --run-dir run --resume --workers 32 --servers 4 --set train.max_steps={}",
      last));
  CHECK(outcome["status"] == "finished");
  edl.check_local_digest(outcome);
}

}  // namespace edl::test
