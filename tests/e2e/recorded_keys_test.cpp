// What `--resume` takes from the run, and what it forgets when the evaluation changes.
#include "tests/e2e/sample_jobs.h"

namespace edl::test {
namespace {

/// `colour_table` with the colours swapped.
std::string swapped_colour_table(int records) {
  std::string text;
  for (const std::string& line : lines_of(colour_table(records))) {
    const std::string start = line.substr(0, line.rfind(',') + 1);
    const std::string other = line.ends_with("red") ? "blue\n" : "red\n";
    text += start + (text.empty() ? "colour\n" : other);
  }
  return text;
}

/// Holds `run`, which has trained for 2 epochs of 13 steps, and was scored on valid.csv.
struct ScoredRunWorkspace : SampleWorkspace {
  ScoredRunWorkspace() {
    std::string job(colour_job);
    const std::string_view fraction = "validation_fraction = 0.25";
    write("colours.toml",
          job.replace(job.find(fraction), fraction.size(), "validation = 'valid.csv'"));
    write("valid.csv", colour_table(40));
    train("--set train.epochs=2");
  }

  Json train(const std::string& options) {
    return result("train colours.toml --run-dir run --resume " + options);
  }
};

TEST_CASE("on resume the keys that the job does not state are the run's") {
  SampleWorkspace edl;
  const std::string keys =
      " --set seed=4 --set model.params.dropout=0.1 --set data.ignore=y --set optimizer.name=sgd "
      "--set optimizer.momentum=0.5 --set features.x.transform=log --set evaluation.patience=9";
  edl.result("train colours.toml --run-dir run --set train.epochs=1" + keys);

  const Finished resumed = edl.run("train colours.toml --run-dir run --resume --json");

  REQUIRE(resumed.status == 0);
  CHECK(contains(resumed.err, "optimizer.name = \"sgd\""));
  edl.result("train colours.toml --run-dir unbroken" + keys);
  CHECK(edl.read("run/job.toml") == edl.read("unbroken/job.toml"));
  CHECK(edl.run("checkpoint diff run unbroken").status == 0);
}

TEST_CASE("a key of the run's optimizer needs no name beside it on resume") {
  SampleWorkspace edl;
  edl.result("train colours.toml --set optimizer.name=sgd --set optimizer.momentum=0.5");

  CHECK(edl.result("train colours.toml --resume --set optimizer.momentum=0.5 "
                   "--set train.epochs=4")["start_version"] == 30);
}

TEST_CASE("a resumed run keeps the length that it had, and takes its cluster from the job") {
  SampleWorkspace edl;
  edl.result("train job.toml --set train.epochs=3 --servers 2");

  CHECK(edl.result("train job.toml --resume --set train.max_steps=12")["model_version"] == 12);
  CHECK(edl.result("train job.toml --resume")["model_version"] == 12);
  CHECK(contains(edl.read("runs/job/001/job.toml"), "servers = 1"));
}

TEST_CASE("an empty data.validation removes the run's validation data and its patience") {
  SampleWorkspace edl;
  edl.result("train job.toml --set evaluation.patience=2");

  const Json resumed =
      edl.result("train job.toml --resume --set data.validation= --set train.epochs=2");

  CHECK(resumed["model_version"] == 8);
  CHECK(resumed["best_version"].is_null());
}

TEST_CASE("scores on other validation records are not compared with the old best") {
  ScoredRunWorkspace edl;
  edl.write("other.csv", swapped_colour_table(40));
  std::string options = "--set data.validation=other.csv";
  SUBCASE("in another file") {}
  SUBCASE("under the same name") {
    edl.write("valid.csv", swapped_colour_table(40));
    options.clear();
  }

  edl.train(options);

  // On swapped labels every score is far worse than the old best, and the earliest is the best.
  const Json best = edl.result("checkpoint inspect run --best");
  CHECK(best["model_version"] == 26);
  CHECK(best["metrics"]["accuracy"].get<double>() < 0.2);
}

TEST_CASE("a finished run is evaluated again when max_minibatches changes its records") {
  ScoredRunWorkspace edl;

  edl.train("--set train.epochs=2 --set evaluation.max_minibatches=5");
  CHECK(edl.events("run", "evaluation").size() == 2);
  edl.train("--set train.epochs=2 --set evaluation.max_minibatches=1");
  CHECK(edl.events("run", "evaluation").size() == 3);
}

TEST_CASE("validation data that has only moved keeps its scores") {
  ScoredRunWorkspace edl;
  edl.write("elsewhere/copy.csv", colour_table(40));

  edl.train("--set train.epochs=2 --set data.validation=elsewhere/copy.csv");

  CHECK(edl.events("run", "evaluation").size() == 2);
}

}  // namespace
}  // namespace edl::test
