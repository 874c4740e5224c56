#include "tests/e2e/sample_jobs.h"

namespace edl::test {

TEST_CASE("evaluate repeats what training reported for each version, on any cluster") {
  SampleWorkspace edl;
  edl.result(
      "train colours.toml --set checkpoint.every_steps=7 --set evaluation.every_steps=7 "
      "--set checkpoint.keep=0 --set train.minibatch_size=6");
  const std::vector<Json> reported = edl.events("runs/colours/001", "evaluation");
  REQUIRE(reported.size() > 3);

  for (size_t i = 0; i < reported.size(); ++i) {
    const Json result =
        edl.result(fmt::format("evaluate colours.toml --model-version {} --workers {} --servers {}",
                               reported[i]["version"].dump(), 1 + (i % 3), 1 + (i % 2)));

    CHECK(result["model_version"] == reported[i]["version"]);
    CHECK(result["records"] == reported[i]["records"]);
    CHECK(result["metrics"] == reported[i]["metrics"]);
  }
}

TEST_CASE("a version that has no checkpoint is refused, and the error lists the saved ones") {
  SampleWorkspace edl;
  CHECK(contains(edl.mistake("evaluate job.toml"), "edl train job.toml"));
  edl.result("train job.toml --set checkpoint.every_steps=2");

  CHECK(contains(edl.mistake("evaluate job.toml --model-version 3"), "2, 4"));
  CHECK(contains(edl.mistake("evaluate job.toml --model-version 99"), "2, 4"));
}

TEST_CASE("--require gives status 3 when a bound is not met, or its metric is undefined") {
  SampleWorkspace edl;
  edl.result("train colours.toml");
  edl.write("red.csv", "id,x,y,colour\na,90,1,red\nb,80,2,red\n");
  CHECK(edl.run("evaluate colours.toml --require 'auc>=0.9' --require 'loss<1'").status == 0);
  CHECK(contains(edl.mistake("evaluate colours.toml --require 'acc>=0.9'"), "`acc`"));

  const Finished missed = edl.run("evaluate colours.toml --data red.csv --require 'auc>=0' --json");

  CHECK(missed.status == 3);
  CHECK(missed.json()["records"] == 2);
  CHECK(missed.json()["metrics"]["auc"].is_null());
  CHECK(missed.json()["error"]["code"] == "requirement_not_met");
}

TEST_CASE("the checkpoint decides the model, and the given job the data and the metrics") {
  SampleWorkspace edl;
  const Json trained = edl.result("train colours.toml --set 'model.params=hidden=[3,3]'");

  const Finished finished = edl.run(
      "evaluate colours.toml --json --set model.def=linear --set seed=5 --set model.metrics=f1");

  CHECK(finished.json()["metrics"]["loss"] == trained["metrics"]["loss"]);
  CHECK(finished.json()["metrics"].contains("f1"));
  CHECK(contains(finished.err, "`model.def` has no effect"));
  CHECK(contains(finished.err, "`seed` has no effect"));
  CHECK(edl.result("evaluate --checkpoint runs/colours/001")["metrics"] == trained["metrics"]);
}

TEST_CASE("evaluate leaves nothing behind") {
  SampleWorkspace edl;
  edl.result("train job.toml");
  edl.write("tmp/mine", "");
  edl.set_variable("TMPDIR", edl.path("tmp"));
  const std::string events = edl.read("runs/job/001/metrics.jsonl");

  edl.result("evaluate job.toml");

  CHECK(edl.list("tmp").size() == 1);
  CHECK(edl.read("runs/job/001/metrics.jsonl") == events);
}

}  // namespace edl::test
