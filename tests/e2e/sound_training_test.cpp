// Ordinary data that must give a good model, or else a failure that names the cause.
#include <array>
#include <cmath>
#include <functional>

#include <fmt/core.h>

#include "core/base/random.h"
#include "tests/e2e/harness.h"

namespace edl::test {
namespace {

/// A random number in [-1, 1).
double signed_draw(int row, int column) { return (2 * RandomKey().with(row).uniform(column)) - 1; }

std::string table_of(std::string text, int records, const std::function<std::string(int)>& row) {
  for (int i = 0; i < records; ++i) text += '\n' + row(i);
  return text + '\n';
}

/// The label is 3a + b, and `change` may spoil a record's a, b, weight and label.
std::string plane_table(int records,
                        const std::function<void(int, std::array<double, 4>&)>& change = {}) {
  return table_of("a,b,w,label", records, [&](int i) {
    std::array<double, 4> row = {signed_draw(i, 0), signed_draw(i, 1), 1, 0};
    row[3] = (3 * row[0]) + row[1];
    if (change) change(i, row);
    return fmt::format("{:.5g},{:.5g},{},{:.5g}", row[0], row[1], row[2], row[3]);
  });
}

struct PlaneWorkspace : Workspace {
  PlaneWorkspace() {
    write("train.csv", plane_table(1280));
    write("clean.csv", plane_table(500));
    write("job.toml", R"(model.def = "linear"
data = {train = "train.csv", validation = "clean.csv", weight = "w"}
train.epochs = 10
)");
  }

  double rmse(const std::string& options = "") {
    return result("train job.toml " + options)["metrics"]["rmse"].get<double>();
  }

  Json failure(const std::string& options) {
    const Finished failed = run("train job.toml --json " + options);
    REQUIRE_MESSAGE(failed.status == 1, failed.err);
    return failed.json()["error"];
  }
};

}  // namespace

TEST_CASE("one epoch of linear halves the error on correlated numbers and on one-hot columns") {
  for (const bool one_hot : {false, true}) {
    std::string header;
    for (int column = 0; column < 60; ++column) header += fmt::format("x{},", column);
    Workspace edl;
    edl.write("train.csv", table_of(header + "label", 2000, [&](int i) {
                const double truth = signed_draw(i, 60);
                std::string row;
                for (int column = 0; column < 60; ++column) {
                  const double x = truth + (0.3 * signed_draw(i, column));
                  row += one_hot ? fmt::format("c{},", std::lround(x)) : fmt::format("{:.3f},", x);
                }
                return row + fmt::format("{:.3f}", 5 * truth);
              }));
    edl.write("job.toml",
              "model.def = 'linear'\ntrain.epochs = 1\ndata = {train = 'train.csv', "
              "validation_fraction = 0.2}");
    CAPTURE(one_hot);
    CHECK(edl.result("train job.toml")["metrics"]["rmse"].get<double>() < 1.5);  // A constant: 2.9.
  }
}

TEST_CASE("a run that diverges without a NaN fails, and the hint names the learning rate") {
  PlaneWorkspace edl;
  const Json error = edl.failure(
      "--set optimizer.name=sgd --set optimizer.learning_rate=1.1 --set train.epochs=3");
  CHECK(error["code"] == "diverged");
  CHECK(contains(error["hint"].get<std::string>(), "optimizer.learning_rate"));
}

TEST_CASE("a run that diverged is used only where one of its checkpoints is chosen") {
  PlaneWorkspace edl;
  edl.result("train job.toml --run-dir run --set train.epochs=1");
  edl.write("train.csv", plane_table(1280, [](int, auto& row) { row[1] *= 30; }));
  const Finished failed = edl.run(
      "train job.toml --init-from run --run-dir bad --set optimizer.name=sgd "
      "--set optimizer.learning_rate=0.002 --set checkpoint.every_steps=1 --set train.epochs=50");
  REQUIRE(failed.status == 1);
  CHECK(contains(edl.mistake("evaluate --checkpoint bad"), "diverged"));
  CHECK(contains(edl.mistake("train job.toml --init-from bad"), "diverged"));
  CHECK(edl.result("evaluate --checkpoint bad --last")["records"] == 500);
}

TEST_CASE("records are not scored as held out once the training data has changed") {
  PlaneWorkspace edl;
  edl.write("split.toml", R"(model.def = "linear"
data = {train = "train.csv", validation_fraction = 0.2})");
  edl.result("train split.toml --set train.epochs=1");
  CHECK(edl.result("evaluate split.toml")["records"] == 256);
  CHECK(contains(edl.mistake("evaluate split.toml --set data.validation_fraction=0.5"), "--data"));
  edl.write("train.csv", plane_table(1280, [](int, auto& row) { row[0] = -row[0]; }));
  CHECK(contains(edl.mistake("evaluate split.toml"), "not their contents"));
}

TEST_CASE("rare large labels that a column explains are learnt") {
  PlaneWorkspace edl;
  edl.write("train.csv", table_of("kind,label", 2000, [](int i) {
              return i % 125 == 0 ? fmt::format("fire,{}", 51000 + i)
                                  : fmt::format("leak,{}", 100 + (i % 900));
            }));
  edl.write("claims.toml", "model.def = 'mlp'\ndata.train = 'train.csv'\n");
  edl.result("train claims.toml");
  // Without those labels it is 4,500.
  CHECK(edl.result("evaluate claims.toml --data train.csv")["metrics"]["rmse"] < 2000);
}

TEST_CASE("the hint names a column of huge unscaled values, whether or not they overflow") {
  PlaneWorkspace edl;
  edl.write("train.csv", plane_table(1280, [](int, auto& row) { row[1] *= 1e6; }));
  for (const std::string options :
       {"--set optimizer.name=sgd",
        "--set model.def=mlp --set model.params=hidden=[4] --set train.epochs=1"}) {
    const std::string hint = edl.failure("--set features.b.transform=none " + options)["hint"];
    CHECK_MESSAGE(contains(hint, "the column `b`"), hint);
  }
}

TEST_CASE("the hint names record weights and labels that overflow") {
  PlaneWorkspace edl;
  edl.result("train job.toml --run-dir first --set train.epochs=1");
  edl.write("train.csv", plane_table(1280, [](int, auto& row) { row[3] *= 1e30; }));
  CHECK(contains(edl.failure("--init-from first")["hint"].get<std::string>(), "the label `label`"));
  edl.write("train.csv", plane_table(1280, [](int, auto& row) { row[2] = 3e38; }));
  CHECK(contains(edl.failure("")["hint"].get<std::string>(), "the column `w`"));
}

TEST_CASE("a warm start on labels far from the first run's does not count as diverging") {
  PlaneWorkspace edl;
  edl.result("train job.toml --run-dir first");
  edl.write("train.csv", plane_table(1280, [](int, auto& row) { row[3] += 1e4; }));
  CHECK(edl.result("train job.toml --init-from first --set train.epochs=15")["start_version"] == 0);
}

TEST_CASE("a sentinel in a column or among the labels does not spoil a regression") {
  for (const int column : {0, 3}) {
    PlaneWorkspace edl;
    edl.write("train.csv", plane_table(1280, [&](int i, auto& row) {
                if (i == 700) row[column] = 999999;
              }));
    CHECK(edl.rmse("--run-dir run") < 0.1);  // A constant: 1.8.
    // The metrics still count the whole error on such a label.
    const Json scored = edl.result("evaluate job.toml --checkpoint run --data train.csv");
    CHECK((scored["metrics"]["rmse"].get<double>() > 1e4) == (column == 3));
  }
}

TEST_CASE("a last step of one or two records does not spoil a model with BatchNorm") {
  PlaneWorkspace edl;
  edl.write("normed.toml",
            R"(layer = [{type = "dense", units = 16}, {type = "batch_norm", activation = "relu"},
  {type = "dense", units = 1}])");
  const std::string options =
      "--set model.zoo=normed.toml --set model.def=normed --set train.epochs=100";
  const double even = edl.rmse(options);
  for (const int records : {1281, 1282}) {
    edl.write("train.csv", plane_table(records));
    CHECK(edl.rmse(options) < 1.5 * even);
  }
}

TEST_CASE("AUC ranks records whose probabilities all round to 1") {
  Workspace edl;
  edl.write("train.csv", table_of("x,label", 200, [](int i) {
              return fmt::format("{:.3f},{}", signed_draw(i, 0), signed_draw(i, 0) > 0 ? 1 : 0);
            }));
  edl.write("far.csv", "x,label\n12,1\n11,1\n8,0\n7,0\n");
  edl.write("job.toml", R"(model.def = "linear"
data = {train = "train.csv", validation = "far.csv"}
train = {epochs = 30, minibatch_size = 16}
optimizer = {name = "sgd", learning_rate = 1}
)");
  const Json metrics = edl.result("train job.toml")["metrics"];
  REQUIRE(metrics["loss"].get<double>() > 10);
  CHECK(metrics["auc"] == 1);
}

TEST_CASE("two embedding layers train one table that their features name") {
  Workspace edl;
  edl.write("train.csv", "from,to,label\na,b,0\nb,c,1\n");
  edl.write("towers.toml", R"(layer = [
  {name = "start", type = "embedding", fields = ["from"], dim = 2},
  {name = "end", type = "embedding", fields = ["to"], dim = 2},
  {type = "multiply", input = ["start", "end"]}, {type = "flatten"}, {type = "sum"}])");
  edl.write("job.toml", R"(model = {def = "towers", zoo = "towers.toml"}
data.train = "train.csv"
features.places = {columns = ["from", "to"], table = "place"}
)");
  edl.result("train job.toml --run-dir run");
  const Json tables = edl.result("checkpoint inspect run")["tables"];
  REQUIRE(tables.size() == 1);
  CHECK(tables[0]["rows"] == 3);
}

}  // namespace edl::test
