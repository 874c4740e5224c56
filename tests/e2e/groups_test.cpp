#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "core/base/random.h"
#include "tests/e2e/harness.h"

namespace edl::test {
namespace {

/// Each user's records lie apart. Among them a higher `x` is always clicked sooner, but users with
/// a high `x` throughout click no more than others.
struct UsersClicks : Workspace {
  UsersClicks() {
    std::string text = "user,x,w,label\n";
    for (int row = 0; row < 600; ++row) {
      const int user = row % 50;
      const int place = row / 50;
      text += fmt::format("u{},{}.5,{},{}\n", user, user + (4 * place),
                          0.5 + RandomKey(1).uniform(row), place > 5 + (user % 3) ? 1 : 0);
    }
    write("a.csv", text);
    write("job.toml", R"(model = {def = "linear"}
data = {train = "a.csv", validation_fraction = 0.4, weight = "w", ignore = "user"}
train = {epochs = 3, minibatch_size = 16})");
  }
};

}  // namespace

TEST_CASE("held-out records are ranked within their groups, with the same bits on any cluster") {
  UsersClicks edl;
  const Json trained = edl.result("train job.toml --set data.group=user --workers 1");

  CHECK(trained["metrics"]["gauc"] == 1);
  CHECK(trained["metrics"]["auc"] < 0.95);
  CHECK(trained["baseline"]["gauc"] == 0.5);
  const Json evaluated = edl.result("evaluate job.toml --workers 3 --by label --importance");
  CHECK(evaluated["metrics"] == trained["metrics"]);
  CHECK(evaluated["by"]["slices"][0]["metrics"]["gauc"].is_null());
  CHECK(evaluated["importance"][0]["metrics"]["gauc"] > 0.3);
}

TEST_CASE("a run without groups can be evaluated by group, and predicts without the column") {
  UsersClicks edl;
  edl.result("train job.toml");
  edl.write("new.csv", "x\n1.5\n");
  const std::string options = "job.toml --set data.group=user --set model.metrics=ndcg@2 --data ";

  CHECK(edl.result("evaluate " + options + "a.csv --require 'ndcg@2>=1'")["baseline"]["ndcg@2"] <
        0.5);
  CHECK(edl.result("predict " + options + "new.csv --output out.csv")["records"] == 1);
}

TEST_CASE("a task is scored as if the records that lack its label were not there") {
  Workspace edl;
  std::string all = "user,x,w,stars,click\n";
  std::string labelled = all;
  for (int row = 0; row < 300; ++row) {
    const double x = RandomKey(1).normal(row);
    const std::string start = fmt::format("u{},{},{},{},", row % 20, x, 1 + (row % 4), row % 7);
    const std::string line = start + (x > RandomKey(2).normal(row) ? "1\n" : "0\n");
    all += row % 3 == 0 ? start + '\n' : line;
    if (row % 3 != 0) labelled += line;
  }
  edl.write("all.csv", all);
  edl.write("labelled.csv", labelled);
  edl.write("job.toml",
            R"(model = {def = "linear", metrics = ["auc", "gauc", "ndcg@3", "calibration"]}
data = {train = "all.csv", validation = "all.csv", weight = "w", group = "user"}
task = {stars = {type = "regression"}, click = {}}
train = {epochs = 1})");

  const Json masked = edl.result("train job.toml");
  const Json alone = edl.result("evaluate job.toml --data labelled.csv");

  for (const char* part : {"metrics", "baseline"}) {
    for (const char* name :
         {"click.loss", "click.auc", "click.gauc", "click.ndcg@3", "click.calibration"}) {
      CHECK(masked[part][name].get<double>() == doctest::Approx(alone[part][name].get<double>()));
    }
    CHECK(masked[part]["stars.ndcg@3"] != alone[part]["stars.ndcg@3"]);
  }
}

TEST_CASE("a grouped metric without `data.group`, or a group that is no column, names the key") {
  UsersClicks edl;
  for (const char* metric : {"gauc", "ndcg@10"}) {
    CHECK(contains(edl.mistake(fmt::format("train job.toml --set model.metrics={}", metric)),
                   fmt::format("`{}` needs `data.group`", metric)));
  }
  const std::string misspelt = edl.mistake("train job.toml --set data.group=usr");
  CHECK(contains(misspelt, "data.group"));
  CHECK(contains(misspelt, "did you mean `user`?"));
  CHECK(contains(edl.run("check job.toml --set data.group=user --set model.metrics=auc").err,
                 "none of the job's metrics uses `data.group`"));
}

TEST_CASE("the best checkpoint by calibration is the one nearest to 1") {
  UsersClicks edl;
  const Json result = edl.result(
      "train job.toml --run-dir run --set model.metrics=calibration --set "
      "evaluation.monitor=calibration --set evaluation.every_steps=3 --set optimizer.name=sgd "
      "--set optimizer.learning_rate=1");

  const std::vector<Json> events = edl.events("run", "evaluation");
  const auto value = [](const Json& event) {
    return event["metrics"]["calibration"].get<double>();
  };
  const Json nearest =
      std::ranges::min(events, {}, [&](const Json& event) { return std::abs(value(event) - 1); });
  REQUIRE(value(std::ranges::min(events, {}, value)) < value(nearest));
  REQUIRE(value(std::ranges::max(events, {}, value)) > value(nearest));
  CHECK(result["best_version"] == nearest["version"]);
}

}  // namespace edl::test
