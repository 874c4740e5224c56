// Several tasks, from the job file to metrics, predictions and reports.
#include <fmt/core.h>

#include "tests/e2e/harness.h"

namespace edl::test {
namespace {

/// `click` follows `x` and `price` follows `y`. Only a click has a `buy`, which follows `y`.
struct ShopWorkspace : Workspace {
  explicit ShopWorkspace(const std::string& tasks = "[task.click]\n[task.buy]\n[task.price]") {
    std::string text = "x,y,shop,click,buy,price\n";
    for (int i = 0; i < 240; ++i) {
      const int x = (i * 7) % 20;
      const int y = (i * 5) % 23;
      const bool clicks = x + (i % 3) > 10;
      text += fmt::format("{},{},{},{:d},{},{}\n", x / 10.0, y / 10.0, i % 2 == 0 ? "east" : "west",
                          clicks, clicks ? std::to_string(y + (i % 4) > 12 ? 1 : 0) : "",
                          100.5 + y + (i % 5));
    }
    write("shop.csv", text);
    write("job.toml", R"(model.def = "linear"
data = {train = "shop.csv", validation = "later.csv"}
train = {epochs = 3, minibatch_size = 8}
)" + tasks);
    write("later.csv", text);
  }
};

TEST_CASE("each task is learnt, scored beside a constant, and predicted under its own name") {
  ShopWorkspace edl;
  const Json trained = edl.result("train job.toml --run-dir run --set evaluation.monitor=buy.auc");
  CHECK(trained["metrics"]["click.auc"] > 0.95);
  CHECK(trained["metrics"]["buy.auc"] > 0.95);
  CHECK(trained["metrics"]["price.rmse"] < 2.5);
  const Json scored = edl.result("evaluate --checkpoint run --require 'buy.auc>0.9'");
  CHECK(scored["metrics"] == trained["metrics"]);
  CHECK(scored["baseline"]["buy.auc"] == 0.5);
  CHECK(scored["baseline"]["loss"] > scored["metrics"]["loss"]);

  edl.write("new.csv", "x,y,shop\n1.9,0,east\n");
  edl.result("predict --checkpoint run --data new.csv --output out.jsonl");
  const Json row = Json::parse(edl.read("out.jsonl"));
  CHECK(row.size() == 5);
  CHECK(row["click.prediction"] == 1);
  CHECK(row["buy.probability"] < 0.3);
  CHECK(row["price.prediction"] == doctest::Approx(102.5).epsilon(0.03));

  edl.result("report run --output report.html");
  CHECK(contains(edl.read("report.html"), "<h3>price</h3>"));
}

TEST_CASE("a task's metrics leave out the records that lack its label") {
  ShopWorkspace edl;
  edl.result("train job.toml --run-dir run");
  std::string labelled;
  for (const std::string& line : lines_of(edl.read("shop.csv"))) {
    if (!contains(line, ",,")) labelled += line + '\n';
  }
  edl.write("clicks.csv", labelled);
  const Json all = edl.result("evaluate --checkpoint run")["metrics"];
  const Json clicks = edl.result("evaluate --checkpoint run --data clicks.csv")["metrics"];
  for (const char* name : {"buy.loss", "buy.auc", "buy.accuracy"}) {
    CHECK_MESSAGE(all[name] == doctest::Approx(clicks[name].get<double>()), name);
  }
}

TEST_CASE("no task's label is a feature, and two tasks may read one column") {
  ShopWorkspace edl(
      "[task.click]\n[task.buy]\n[task.sale]\nlabel = 'buy'\nlabel_map = {'' = 'none'}");
  const Finished checked = edl.run("check job.toml");
  CHECK(contains(checked.out, "numeric: price, x, y\n"));
  CHECK(contains(checked.out, "task buy: binary"));
  CHECK(contains(checked.out, "task sale: multiclass, label buy (3 classes: 0, 1, none)"));
  CHECK(contains(edl.mistake("check job.toml --set data.numeric=buy"), "is the label"));
}

TEST_CASE("a mistake in a task names its key") {
  ShopWorkspace edl;
  for (const auto& [setting, key] : std::vector<std::pair<std::string, std::string>>{
           {"task.like.weight=1", "task.like.label"},
           {"task.click.loss=huber", "task.click.loss"},
           {"task.click.min_prediction=0", "task.click.min_prediction"},
           {"task.click.separator=+", "task.click.separator"},
           {"task.click.output=head", "task.click.output"},
           {"task.price.threshold=0.2", "task.price.threshold"},
           {"task.price.class_weight=balanced", "task.price.class_weight"},
           {"task.price.type=binary", "task.price.type"},
           {"model.loss=softmax_cross_entropy", "model.loss"},
           {"data.label=click", "data.label"}}) {
    CHECK_MESSAGE(contains(edl.mistake("check job.toml --set " + setting), key), setting);
  }
}

TEST_CASE("a resume may change a task's threshold, and not its weight") {
  ShopWorkspace edl;
  edl.result("train job.toml --run-dir run");
  const std::string resume = "train job.toml --run-dir run --resume --set train.epochs=4 --set ";
  CHECK(contains(edl.mistake(resume + "task.buy.weight=3"), "task.buy.weight"));
  const Json metrics = edl.result(resume + "task.buy.threshold=0.9999")["metrics"];
  CHECK(metrics["buy.accuracy"] < 0.6);
  CHECK(metrics["click.accuracy"] > 0.85);
}

TEST_CASE("init_from takes a checkpoint's tasks in any order, and refuses other tasks") {
  ShopWorkspace edl;
  edl.result("train job.toml --run-dir run");
  const auto job_with = [&](const std::string& tasks) {
    edl.write("next.toml",
              "model.def = 'linear'\ntrain.max_steps = 1\n"
              "data = {train = 'shop.csv', validation = 'later.csv'}\n" +
                  tasks);
    return "train next.toml --init-from run";
  };
  CHECK(edl.result(job_with("[task.price]\n[task.buy]\n[task.click]"))["metrics"]["click.auc"] >
        0.95);
  CHECK(contains(edl.mistake(job_with("[task.click]\n[task.buy]")), "[task.price]"));
  CHECK(contains(edl.mistake(job_with("[task.click]\n[task.buy]\n[task.price]\n[task.shop]")),
                 "task.shop"));
}

TEST_CASE("the mean over a multi-label task's labels can choose the best checkpoint") {
  Workspace edl;
  edl.write("job.toml", R"(model = {def = "mmoe", metrics = "tags.pr_auc"}
data = {train = "synthetic:400", validation = "synthetic:100"}
train.epochs = 3
task.tags.type = "multilabel"
evaluation = {monitor = "tags.pr_auc", patience = 5})");
  const Json metrics = edl.result("train job.toml --run-dir run")["metrics"];
  for (const Json& event : edl.events("run", "evaluation")) {
    CHECK(event["metrics"]["tags.pr_auc"] <= metrics["tags.pr_auc"]);
  }
  CHECK(edl.events("run", "start")[0]["higher_is_better"]["tags.pr_auc"] == true);
}

TEST_CASE("init writes a job with the tasks that it is given") {
  ShopWorkspace edl;
  edl.result("init shop.csv --set task.click.weight=2 --set task.sale.label=buy --output new.toml");
  CHECK(edl.result("check new.toml")["tasks"][1]["name"] == "sale");
}

TEST_CASE("auto chooses for each task") {
  ShopWorkspace edl;
  const Json checked = edl.result("check job.toml --set model.def=auto");
  CHECK(checked["tasks"].size() == 3);
  CHECK(contains(checked["job"].get<std::string>(), "min_prediction = 0"));
}

TEST_CASE("a column of labels trains the same weights as a 0/1 column for each label") {
  Workspace edl;
  std::string listed = "x,y,tags\n";
  std::string literal = listed;
  std::string columns = "x,y,a,b\n";
  for (int i = 0; i < 60; ++i) {
    const bool a = i % 7 > 3;
    const bool b = i % 5 > 1;
    const std::string numbers = fmt::format("{}.5,{}.5,", i % 7, i % 5);
    if (i % 10 == 9) {
      listed += numbers + "NA\n";
      literal += numbers + "NA\n";
      columns += numbers + ",\n";
      continue;
    }
    listed += fmt::format("{}{}{}{}\n", numbers, b ? "b" : "", a && b ? "|" : "", a ? "a" : "");
    literal += fmt::format("{}\"[{}{}{}]\"\n", numbers, a ? "'a'" : "", a && b ? ", " : "",
                           b ? "'b'" : "");
    columns += fmt::format("{}{:d},{:d}\n", numbers, a, b);
  }
  const auto train = [&](const std::string& text, const std::string& keys) {
    edl.write("data.csv", text);
    edl.write("job.toml",
              "model.def = 'linear'\ntrain.epochs = 2\n"
              "[data]\ntrain = 'data.csv'\nvalidation_fraction = 0.3\n" +
                  keys);
    return edl.result("train job.toml");
  };
  const Json expected =
      train(columns, "[task.a]\nclass_weight = 'balanced'\n[task.b]\nclass_weight = 'balanced'");
  const Json of_list =
      train(listed, "label = 'tags'\ntask = 'multilabel'\nclass_weight = 'balanced'");
  CHECK(of_list["weights_digest"] == expected["weights_digest"]);
  const auto auc = [&](const char* name) { return expected["metrics"][name].get<double>(); };
  CHECK(of_list["metrics"]["auc"] == doctest::Approx((auc("a.auc") + auc("b.auc")) / 2));
  CHECK(of_list["metrics"]["tags.b.auc"] == expected["metrics"]["b.auc"]);
  CHECK(train(literal,
              "[task.tags]\ntype = 'multilabel'\nclass_weight = 'balanced'")["weights_digest"] ==
        expected["weights_digest"]);
}

TEST_CASE("the example jobs with several tasks learn clicks and purchases") {
  Workspace edl;
  for (const std::string job : {"mmoe", "esmm"}) {
    const Json metrics =
        edl.result(fmt::format("train '{}'", checkout_path("configs/" + job + ".toml")))["metrics"];
    CHECK_MESSAGE(metrics["click.auc"] > 0.7, job);
    CHECK_MESSAGE(metrics[job == "esmm" ? "conversion.auc" : "purchase.auc"] > 0.7, job);
  }
}

}  // namespace
}  // namespace edl::test
