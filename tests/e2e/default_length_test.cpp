// How long a job trains when it states no length.
#include "tests/e2e/sample_jobs.h"

namespace edl::test {
namespace {

/// `small.toml` is the smallest job, on 200 records that are 2 steps an epoch.
struct SmallJobWorkspace : SampleWorkspace {
  SmallJobWorkspace() {
    write("small.toml",
          "[model]\ndef = 'mlp'\n[data]\ntrain = 'colours.csv'\nlabel = 'colour'\nkey = 'id'\n");
  }

  Json steps(const std::string& options) { return result("check small.toml " + options)["steps"]; }
};

/// The label is the sign of `a` for two records in three, and `b` to `d` are noise.
std::string noisy_table(int records) {
  std::string text = "a,b,c,d,label\n";
  for (int row = 0; row < records; ++row) {
    const int a = (row * 37 % 101) - 50;
    text += fmt::format("{}.5,{}.5,{}.5,{}.5,{}\n", a, row * 11 % 13, row * 7 % 17, row * 5 % 19,
                        (a > 0) != (row * row % 7 == 4) ? 1 : 0);
  }
  return text;
}

TEST_CASE("the smallest job learns a small table") {
  SmallJobWorkspace edl;

  const Finished trained = edl.run("train small.toml");

  CHECK(contains(trained.err, "states no length, and gets `train.epochs = "));
  const Json metrics = edl.result("evaluate small.toml --data colours.csv")["metrics"];
  CHECK(metrics["accuracy"].get<double>() > 0.95);
  CHECK(metrics["loss"].get<double>() < 0.2);
}

TEST_CASE(
    "a job with validation data and no length stops early, and its resolved job does the same") {
  SmallJobWorkspace edl;
  edl.write("noisy.csv", noisy_table(200));

  const Json first = edl.result(
      "train small.toml --run-dir first --set data.train=noisy.csv --set data.label=label "
      "--set data.key= --set data.validation_fraction=0.25");

  CHECK(first["stopped_early"] == true);
  CHECK(first["best_version"].get<int64_t>() > 2);
  CHECK(contains(edl.read("first/job.toml"), "patience = 10"));
  CHECK(edl.events("first", "evaluation").size() == first["model_version"].get<size_t>() / 10);
  const Json again = edl.result("train first/job.toml --run-dir again");
  CHECK(again["model_version"] == first["model_version"]);
  CHECK(again["weights_digest"] == first["weights_digest"]);
}

TEST_CASE("a job that states its length keeps it, and gets no default patience") {
  SmallJobWorkspace edl;

  CHECK(edl.steps("--set train.epochs=1") == 2);
  CHECK(edl.steps("--set train.steps_per_epoch=7") == 7);
  CHECK(edl.steps("--set train.epochs=2 --set train.max_steps=9") == 4);
  const Json checked =
      edl.result("check small.toml --set train.epochs=9 --set data.validation_fraction=0.2");
  CHECK_FALSE(contains(checked["job"].get<std::string>(), "patience"));
}

TEST_CASE("max_steps alone is the job's length, also on resume") {
  SmallJobWorkspace edl;

  CHECK(edl.result("train small.toml --set train.max_steps=9")["model_version"] == 9);
  CHECK(edl.result("train small.toml --resume --set train.max_steps=15")["model_version"] == 15);
}

TEST_CASE("without validation data, a column of rare values shortens the training") {
  SmallJobWorkspace edl;
  edl.write("colours.csv", colour_table(6400));

  CHECK(edl.steps("") == 1500);
  CHECK(edl.steps("--set data.key= --set data.ids=id") == 100);
  CHECK(edl.steps("--set data.key= --set data.categorical=id") == 100);
}

TEST_CASE("large and synthetic data get one epoch") {
  SmallJobWorkspace edl;
  edl.write("colours.csv", colour_table(102'400));

  CHECK(edl.steps("--set train.minibatch_size=1024") == 50);
  CHECK(edl.steps("--set data.train=synthetic:256") == 2);
}

}  // namespace
}  // namespace edl::test
