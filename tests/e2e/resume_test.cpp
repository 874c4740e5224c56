#include <csignal>

#include "tests/e2e/sample_jobs.h"

namespace edl::test {

TEST_CASE("Ctrl-C saves a checkpoint, and the printed command ends with the undisturbed weights") {
  SampleWorkspace edl;
  const std::string run = "it's a $run";
  Running first =
      edl.start(R"(train colours.toml --json --set train.epochs=1000000 --run-dir "it's a \$run")");
  first.run_until([&] { return !edl.events(run, "epoch").empty(); });
  first.signal(SIGINT);
  const Finished stopped = first.wait();
  CHECK(stopped.status == 130);
  CHECK(stopped.json()["status"] == "stopped");
  const int64_t version = stopped.json()["model_version"];
  const std::string command = lines_of(stopped.err).back();
  REQUIRE(command.starts_with("  edl train "));
  CHECK(contains(edl.run(R"(evaluate "it's a \$run/job.toml")").err, "did not finish"));

  const std::string length = fmt::format(" --set train.max_steps={}", version + 15);
  const Json resumed = edl.result(command.substr(std::string("  edl ").size()) + length);

  const Json unbroken = edl.result("train colours.toml --set train.epochs=1000000" + length);
  CHECK(resumed["start_version"] == version);
  CHECK(resumed["weights_digest"] == unbroken["weights_digest"]);
  CHECK(resumed["records_trained"] == unbroken["records_trained"]);
}

TEST_CASE("--resume starts a run when there is none, and repeats the outcome of a finished one") {
  SampleWorkspace edl;
  const Json first = edl.result("train job.toml --resume");

  const Json again = edl.result("train job.toml --resume");

  CHECK(first["start_version"] == 0);
  CHECK(again["start_version"] == 4);
  for (const char* field : {"status", "run_dir", "model_version", "metrics", "weights_digest"}) {
    CHECK(again[field] == first[field]);
  }
  CHECK(edl.events("runs/job/001", "epoch").size() == 1);
}

TEST_CASE("a resumed run takes its threads from the job, and may gain epochs") {
  SampleWorkspace edl;
  edl.result("train job.toml --set cluster.threads=3");

  CHECK(edl.result("train job.toml --resume --set train.epochs=2")["model_version"] == 8);

  CHECK_FALSE(contains(edl.read("runs/job/001/job.toml"), "threads = 3"));
}

TEST_CASE("a changed key or changed data is refused by name, and the run stays as it was") {
  SampleWorkspace edl;
  edl.result("train colours.toml --run-dir run");
  const auto state = [&] { return edl.read("run/job.toml") + edl.read("run/run.json"); };
  const std::string before = state();
  const std::string resume = "train colours.toml --run-dir run --resume";

  CHECK(contains(edl.mistake(resume + " --set train.minibatch_size=4"),
                 "`train.minibatch_size` is 4, but was 8"));
  CHECK(contains(edl.mistake(resume + " --set train.epochs=1"), "raise `train.epochs`"));
  std::string table = colour_table(200);
  edl.write("colours.csv", table.replace(table.find("0.5"), 3, "0.6"));
  const std::string error = edl.mistake(resume);
  CHECK(contains(error, "not the data that the run was trained on"));
  CHECK(contains(error, "colours.toml:6:"));

  CHECK(state() == before);
}

TEST_CASE("data that has only moved is the same data") {
  SampleWorkspace edl;
  edl.result("train colours.toml --set train.epochs=1");
  edl.write("elsewhere/copy.csv", colour_table(200));

  const Json resumed =
      edl.result("train colours.toml --resume --set data.train=elsewhere/copy.csv");

  CHECK(resumed["weights_digest"] == edl.result("train colours.toml")["weights_digest"]);
}

TEST_CASE("a fine-tuning run resumes after its init_from run trained on, but not with another") {
  SampleWorkspace edl;
  edl.result("train job.toml --run-dir base");
  edl.result("train job.toml --run-dir other");
  const std::string tune = "train job.toml --run-dir tuned --resume ";
  edl.result(tune + "--init-from base");
  CHECK(contains(edl.mistake(tune + "--init-from other"), "`model.init_from` is"));
  edl.result("train job.toml --run-dir base --resume --set train.epochs=2");

  CHECK(edl.result(tune + "--init-from base --set train.epochs=2")["start_version"] == 4);
  CHECK(edl.result(tune + "--set train.epochs=3")["start_version"] == 8);
}

}  // namespace edl::test
