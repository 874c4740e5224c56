#include <csignal>

#include "tests/e2e/sample_jobs.h"

namespace edl::test {

using Names = std::vector<std::string>;

TEST_CASE("128 records in minibatches of 16 end at version 4 in sync mode, and 8 in async mode") {
  SampleWorkspace edl;
  for (const std::string servers : {"1", "2"}) {
    const Json sync = edl.result("train job.toml --servers " + servers);
    const Json async = edl.result("train job.toml --set train.mode=async --servers " + servers);

    CHECK(sync["model_version"] == 4);
    CHECK(async["model_version"] == 8);
    CHECK(sync["records_trained"] == 128);
    CHECK(async["records_trained"] == 128);
  }
}

TEST_CASE("one record and three workers finish") {
  SampleWorkspace edl;
  for (const std::string mode : {"sync", "async"}) {
    const Json result = edl.result(
        "train job.toml --set data.train=synthetic:1 --workers 3 --set train.mode=" + mode);

    CHECK(result["model_version"] == 1);
    CHECK(result["records_trained"] == 1);
  }
}

TEST_CASE("ten epochs give ten epoch events") {
  SampleWorkspace edl;
  edl.result("train job.toml --set train.epochs=10 --run-dir run");

  const std::vector<Json> epochs = edl.events("run", "epoch");
  REQUIRE(epochs.size() == 10);
  for (size_t i = 0; i < epochs.size(); ++i) {
    CHECK(epochs[i]["epoch"] == i + 1);
    CHECK(epochs[i]["records"] == 128);
  }
}

TEST_CASE("steps_per_epoch and max_steps set the job's length") {
  SampleWorkspace edl;
  const std::string train = "train job.toml --set train.epochs=3 ";

  CHECK(edl.result(train + "--set train.steps_per_epoch=5")["model_version"] == 15);
  CHECK(edl.result(train + "--set train.max_steps=6")["model_version"] == 6);
}

TEST_CASE("runs are numbered, and each keeps its job, outcome, events, logs and checkpoints") {
  SampleWorkspace edl;
  edl.result("train job.toml");
  const Json second = edl.result("train job.toml --set seed=7");

  CHECK(edl.list("runs/job") == Names{"001", "002", "latest"});
  CHECK(second["run_dir"].get<std::string>().ends_with("/runs/job/002"));
  CHECK(Json::parse(edl.read("runs/job/latest/run.json")) == second);
  CHECK(edl.list("runs/job/002/checkpoints") == Names{"version-4"});
  CHECK_FALSE(edl.list("runs/job/002/logs").empty());
  CHECK(edl.result("train runs/job/002/job.toml")["weights_digest"] == second["weights_digest"]);
}

TEST_CASE("results go to stdout and messages to stderr, with no escapes in a pipe") {
  SampleWorkspace edl;
  const Finished plain = edl.run("train job.toml --workers 3");

  CHECK(contains(plain.out, "model version"));
  CHECK(contains(plain.err, "epoch 1/1"));
  CHECK(contains(plain.err, "raise `train.grads_to_wait`"));
  CHECK(plain.err.find_first_of("\r\x1b") == std::string::npos);
  CHECK(edl.run("train job.toml --quiet").err.empty());
  CHECK(contains(edl.run("train job.toml --verbose").err, "saved runs/job/003/checkpoints"));
}

TEST_CASE("a second train on a live run is refused, and leaves it running") {
  SampleWorkspace edl;
  const std::string train = "train job.toml --set train.epochs=1000000 --run-dir run";
  Running first = edl.start(train);
  first.run_until([&] { return !edl.events("run", "epoch").empty(); });

  CHECK(contains(edl.mistake(train + " --resume"), "in use"));
  CHECK(contains(edl.mistake(train), "never overwritten"));

  first.signal(SIGTERM);
  CHECK(first.wait().status == 143);
}

TEST_CASE("training stops once `patience` evaluations bring no new best, which --best then takes") {
  Workspace edl;
  // At this rate every step overshoots by more than the last, wherever the weights start.
  edl.write("line.csv", "x,label\n-2,-2.5\n-1,-1.5\n1,1.5\n2,2.5\n");
  edl.write("job.toml", R"(model.def = "linear"
data = {train = "line.csv", validation = "line.csv", task = "regression"}
train.epochs = 50
optimizer = {name = "sgd", learning_rate = 1.05}
evaluation = {monitor = "rmse", patience = 3}
checkpoint.keep = 1
)");

  const Json trained = edl.result("train job.toml --run-dir run");

  CHECK(trained["stopped_early"] == true);
  CHECK(trained["model_version"] == 4);
  CHECK(trained["best_version"] == 1);
  const Json best = edl.result("evaluate job.toml --checkpoint run --best");
  CHECK(best["model_version"] == 1);
  CHECK(best["metrics"] == edl.events("run", "evaluation").at(0)["metrics"]);
  CHECK(edl.result("train job.toml --run-dir run --resume")["model_version"] == 4);
}

TEST_CASE("--init-from starts at version 0 with a run's weights and fitted features") {
  SampleWorkspace edl;
  const Json first = edl.result("train colours.toml --run-dir first");

  const Json second = edl.result(
      "train colours.toml --init-from first --set train.epochs=1 --set optimizer.learning_rate=0");

  CHECK(second["start_version"] == 0);
  CHECK(second["weights_digest"] == first["weights_digest"]);
  CHECK(second["metrics"] == first["metrics"]);
  CHECK(contains(edl.read("runs/colours/001/job.toml"), "/first/checkpoints/version-"));
}

}  // namespace edl::test
