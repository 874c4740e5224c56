#include <algorithm>
#include <cmath>

#include "core/base/random.h"
#include "tests/e2e/sample_jobs.h"

namespace edl::test {
namespace {

/// The label follows `strong`, and a little `weak`. The file is sorted by `strong`.
struct PlantedSignal : Workspace {
  PlantedSignal() {
    std::string text = "noise,strong,weak,shop,label\n";
    for (int row = 0; row < 2000; ++row) {
      const double strong = (row / 500.0) - 2;
      const bool weak = RandomKey(1).below(row, 2) == 1;
      const double label = (3 * strong) + (weak ? 1 : 0) + (0.1 * RandomKey(2).normal(row));
      text += fmt::format("{},{},{},s{},{}\n", RandomKey(3).normal(row), strong,
                          weak ? "up" : "down", row % 3, label);
    }
    write("a.csv", text);
    write("job.toml", R"(model = {def = "linear"}
data = {train = "a.csv", ignore = "shop", validation_fraction = 0.2}
train = {epochs = 10, minibatch_size = 16}
optimizer = {name = "sgd", learning_rate = 0.05})");
  }
};

/// One record in 50 is `rare`, and `x` says nothing of it.
struct RareClass : Workspace {
  RareClass() {
    std::string text = "a,b,x,label\n";
    for (int row = 0; row < 2000; ++row) {
      text += fmt::format("p{},{},{}.5,{}\n", row / 10, row % 10, row / 50 % 2,
                          row % 50 == 0 ? "rare" : "common");
    }
    write("a.csv", text);
    write("job.toml",
          R"(model = {def = "linear", metrics = ["accuracy", "recall", "log_loss", "pr_auc"]}
data = {train = "a.csv", validation = "a.csv", predict = "a.csv", key = ["a", "b"]}
train = {epochs = 4, minibatch_size = 4}
optimizer = {name = "sgd", learning_rate = 0.01})");
  }

  Json first_prediction(const std::string& options) {
    result("predict job.toml --output out.jsonl " + options);
    return Json::parse(lines_of(read("out.jsonl")).at(0));
  }
};

doctest::Approx near(double value) { return doctest::Approx(value).epsilon(1e-6); }

}  // namespace

TEST_CASE("importance ranks a planted signal first and noise near zero, on any cluster") {
  PlantedSignal edl;
  edl.result("train job.toml");

  const Json columns = edl.result("evaluate job.toml --importance --workers 1")["importance"];

  REQUIRE(columns.size() == 3);
  CHECK(columns[0]["name"] == "strong");
  // Shuffling a term of a linear model adds twice its variance to the squared error.
  CHECK(columns[0]["metrics"]["r2"].get<double>() == doctest::Approx(2 * 12 / 12.26).epsilon(0.05));
  CHECK(columns[1]["name"] == "weak");
  CHECK(columns[1]["importance"] > 0.01);
  CHECK(std::abs(columns[2]["importance"].get<double>()) < 1e-4);
  CHECK(edl.result(
            "evaluate job.toml --importance --by shop --workers 3 --servers 2")["importance"] ==
        columns);
}

TEST_CASE("each slice of an ignored column scores as a file of its records does") {
  PlantedSignal edl;
  edl.result("train job.toml");
  std::string own;
  for (const std::string& line : lines_of(edl.read("a.csv"))) {
    if (own.empty() || contains(line, ",s1,")) own += line + '\n';
  }
  edl.write("s1.csv", own);

  const Json sliced = edl.result("evaluate job.toml --data a.csv --by shop --workers 2");
  const Json alone = edl.result("evaluate job.toml --data s1.csv");

  REQUIRE(sliced["by"]["slices"].size() == 3);
  CHECK(sliced["records"] == 2000);
  const Json& slice = sliced["by"]["slices"][1];
  CHECK(slice["value"] == "s1");
  for (const char* field : {"records", "metrics", "baseline"}) CHECK(slice[field] == alone[field]);
  CHECK(contains(edl.run("evaluate job.toml --by shop").out, "\ns2 "));
  CHECK(contains(edl.mistake("evaluate job.toml --by shops"), "did you mean `shop`?"));
}

TEST_CASE("a regression's constant predictor answers with the evaluated records' weighted mean") {
  Workspace edl;
  edl.write("a.csv", "x,w,label\n1.5,1,10.5\n2.5,1,20.5\n3.5,1,0.5\n");
  edl.write("b.csv", "x,w,label\n1.5,3,101.5\n2.5,1,105.5\n3.5,0,0.5\n");
  edl.write("job.toml",
            "model.def = 'linear'\ntrain.epochs = 1\ndata = {train = 'a.csv', validation = "
            "'b.csv', weight = 'w'}");

  const Json baseline = edl.result("train job.toml")["baseline"];

  CHECK(baseline["rmse"].get<double>() == doctest::Approx(std::sqrt(3)).epsilon(1e-5));
  CHECK(baseline["mae"].get<double>() == doctest::Approx(1.5).epsilon(1e-5));
  CHECK(baseline["r2"] == 0);
}

TEST_CASE("the constant predictor's Poisson loss is the deviance at the evaluated mean") {
  Workspace edl;
  edl.write("a.csv", "x,label\n1.5,0.5\n2.5,3.5\n");
  edl.write("b.csv", "x,label\n1.5,0.25\n2.5,0.75\n");
  edl.write("job.toml", R"(model = {def = "linear", loss = "poisson"}
data = {train = "a.csv", validation = "b.csv", task = "regression"}
train = {epochs = 1})");

  const double loss = edl.result("train job.toml")["baseline"]["loss"];

  // The loss is scaled by the training labels' mean over their variance.
  const double deviance = (0.25 * std::log(0.25 / 0.5)) + (0.75 * std::log(0.75 / 0.5));
  CHECK(loss == doctest::Approx(deviance * 2 / 2.25).epsilon(1e-4));
}

TEST_CASE("training, its events and evaluate all show what a constant predictor scores") {
  RareClass edl;
  const Finished trained = edl.run("train job.toml");
  const Json baseline = edl.result("evaluate job.toml")["baseline"];

  const double entropy = (-0.02 * std::log(0.02)) - (0.98 * std::log(0.98));
  CHECK(baseline["loss"].get<double>() == near(entropy));
  CHECK(baseline["log_loss"].get<double>() == near(entropy));
  CHECK(baseline["accuracy"].get<double>() == near(0.98));
  CHECK(baseline["pr_auc"].get<double>() == near(0.02));
  CHECK(edl.events("runs/job/001", "evaluation").back()["baseline"] == baseline);
  CHECK(edl.result("train job.toml --resume")["baseline"] == baseline);
  CHECK(contains(trained.out, "(a constant scores 0.9800)"));
}

TEST_CASE("balanced classes meet at a half even when most minibatches lack the rare one") {
  RareClass edl;
  const Json trained = edl.result(
      "train job.toml --set data.class_weight=balanced --set optimizer.learning_rate=0.003 --set "
      "train.epochs=8");

  CHECK(std::abs(edl.first_prediction("")["probability"].get<double>() - 0.5) < 0.06);
  CHECK(trained["baseline"]["loss"].get<double>() == near(std::log(2)));
  CHECK(edl.result("evaluate job.toml")["metrics"] == trained["metrics"]);
}

TEST_CASE("class weights weigh the evaluation's loss, and no other metric") {
  RareClass edl;
  edl.result("train job.toml --set 'data.class_weight={rare = 3}'");
  const Json metrics = edl.result("evaluate job.toml")["metrics"];
  edl.result("predict job.toml --output out.jsonl");
  double plain = 0;
  double weighted = 0;
  for (int row = 0; const std::string& line : lines_of(edl.read("out.jsonl"))) {
    const double chance = Json::parse(line)["probability"];
    const bool is_rare = row++ % 50 == 0;
    const double loss = -std::log(is_rare ? chance : 1 - chance);
    plain += loss / 2000;
    weighted += loss * (is_rare ? 3 : 1) / 2080;
  }
  CHECK(metrics["log_loss"].get<double>() == near(plain));
  CHECK(metrics["loss"].get<double>() == near(weighted));
}

TEST_CASE("the threshold decides predictions and the metrics of classes alike") {
  RareClass edl;
  CHECK(edl.result("train job.toml")["metrics"]["recall"] == 0);
  const std::string low = "--set predict.threshold=0.001";

  const Json metrics = edl.result("evaluate job.toml " + low)["metrics"];

  CHECK(metrics["recall"] == 1);
  CHECK(metrics["accuracy"] == 0.02);
  CHECK(edl.first_prediction("")["prediction"] == "common");
  CHECK(edl.first_prediction(low)["prediction"] == "rare");
  CHECK(contains(edl.mistake("check job.toml --set data.label=b --set data.key=a --set "
                             "data.task=regression --set model.metrics=r2 " +
                             low),
                 "is for two classes"));
}

TEST_CASE("predictions carry every column of a key of several") {
  RareClass edl;
  edl.result("train job.toml");
  const std::vector<std::string> lines = lines_of(edl.run("predict job.toml").out);
  CHECK(lines.at(0) == "a,b,prediction,probability");
  CHECK(lines.at(13).starts_with("p1,2,"));
}

TEST_CASE("a run that is split by a column resumes, and evaluate finds its held-out records") {
  for (const std::string split : {"validation_time=x", "validation_group=y"}) {
    SampleWorkspace edl;
    const std::string job = "colours.toml --set data." + split;
    const Json whole = edl.result("train " + job + " --run-dir whole --workers 1");
    edl.result("train " + job + " --set train.epochs=1");

    CHECK(edl.result("train " + job + " --resume")["weights_digest"] == whole["weights_digest"]);
    CHECK(edl.result("evaluate --checkpoint whole")["metrics"] == whole["metrics"]);
    CHECK(edl.result("evaluate " + job + " --data colours.csv")["records"] == 200);
    CHECK(contains(edl.mistake("evaluate colours.toml"), "which records were held out"));
  }
}

}  // namespace edl::test
