// Jobs that train without an error, and would give a poor or misleading model.
#include <cmath>
#include <functional>

#include <fmt/core.h>

#include "core/base/random.h"
#include "tests/e2e/harness.h"

namespace edl::test {
namespace {

/// 300 records. `rest` gets a record's number and a normal number that no other column shows.
std::string rows_under(const std::string& header,
                       const std::function<std::string(int, double)>& rest) {
  std::string text = "noise," + header + '\n';
  for (int i = 0; i < 300; ++i) {
    const RandomKey key = RandomKey(11).with(i);
    text += fmt::format("{:.3f},{}\n", key.normal(0), rest(i, key.normal(1)));
  }
  return text;
}

std::string rows_with_signal() {
  return rows_under("x,shop,y", [](int i, double x) {
    return fmt::format("{:.3f},s{},{}", x, i % 20, x + (i % 3) > 1 ? 1 : 0);
  });
}

std::string job_for_table(Workspace& edl, const std::string& options = "") {
  return edl.result("check t.csv --label y " + options)["job"].get<std::string>();
}

}  // namespace

TEST_CASE("auto ignores the label in other units, and keeps a column that only follows it") {
  Workspace edl;
  edl.write("t.csv", rows_under("close,euros,y", [](int i, double x) {
              const double dollars = std::round((100 + i + x) * 100) / 100;
              return fmt::format("{},{:.2f},{}", 100.5 + i, dollars * 0.92, dollars);
            }));
  CHECK(contains(job_for_table(edl), R"(ignore = ["euros"])"));
  CHECK(contains(edl.run("check t.csv --label y").err, "`close` looks like a copy"));

  for (const char* cents : {".99", ""}) {
    edl.write("t.csv", rows_under("plan,price", [&](int i, double) {
                return fmt::format("{},{}{}", "abcd"[i % 4], 5 + (i % 4 * 7), cents);
              }));
    CHECK_FALSE(
        contains(edl.result("check t.csv --label price")["job"].get<std::string>(), R"(["plan"])"));
  }
}

TEST_CASE("a negative label among the latest records keeps auto from bounding predictions") {
  Workspace edl;
  edl.write("t.csv", rows_under("t,y", [](int i, double x) {
              return fmt::format("{}.5,{:.2f}", i, i == 250 ? -1.5 : std::exp(x));
            }));
  const std::string job = job_for_table(edl, "--set data.validation_time=t");
  CHECK_FALSE(contains(job, "min_prediction"));
  CHECK_FALSE(contains(job, "poisson"));
}

TEST_CASE("an outlier does not make a label skewed") {
  Workspace edl;
  edl.write("t.csv", rows_under("y", [](int i, double x) {
              return fmt::format("{:.2f}", i == 7 ? 999'999 : 50 + x);
            }));
  CHECK_FALSE(contains(job_for_table(edl), "poisson"));
}

TEST_CASE("a result that is no better than a constant gets a warning, unless it was a trial") {
  Workspace edl;
  edl.write("t.csv", rows_with_signal());
  const auto warns = [&](const std::string& options) {
    return contains(edl.run("train t.csv --label y --workers 1 " + options).err,
                    "no better than a constant");
  };
  CHECK(warns("--set data.ignore=x --set train.epochs=2"));
  CHECK_FALSE(warns("--set data.ignore=x --set train.max_steps=2"));
  CHECK_FALSE(warns(""));
}

TEST_CASE("validation that lacks a class gets a warning, and an undefined monitor stops nothing") {
  Workspace edl;
  edl.write("t.csv", rows_under("t,y", [](int i, double x) {
              return fmt::format("{}.5,{}", i, i < 200 && x > 0 ? "yes" : "no");
            }));
  const Finished trained = edl.run(
      "train t.csv --label y --json --set data.validation_time=t --set evaluation.monitor=auc "
      "--set train.epochs=4 --set evaluation.patience=1");
  CHECK(contains(trained.err, "no validation record has the label `yes`"));
  CHECK(contains(trained.err, "`auc` was undefined in every evaluation"));
  CHECK(trained.json()["stopped_early"] == false);
}

TEST_CASE("resuming a run that stopped early names patience, and gives the run its threshold") {
  Workspace edl;
  edl.write("t.csv", rows_with_signal());
  const std::string train =
      "train t.csv --label y --run-dir run --set data.ignore=x --set evaluation.patience=1";
  REQUIRE(edl.result(train)["stopped_early"] == true);
  const std::string predict = "predict --checkpoint run --data t.csv --columns prediction";
  REQUIRE(contains(edl.run(predict).out, "0"));

  const Finished resumed =
      edl.run(train + " --resume --set train.epochs=999 --set predict.threshold=0.0001");

  CHECK(contains(resumed.err, "raise `evaluation.patience`"));
  const Finished predicted = edl.run(predict);
  CHECK(contains(predicted.out, "1"));
  CHECK_FALSE(contains(predicted.out, "0"));
}

TEST_CASE("a key with a comma is pointed to the list that was meant") {
  Workspace edl;
  edl.write("t.csv", rows_with_signal());
  CHECK(contains(
      edl.run("train t.csv --label y --run-dir run --set data.key=x,shop --set train.epochs=1").err,
      R"(["x", "shop"])"));
  CHECK(contains(edl.mistake("predict --checkpoint run --data t.csv"), "set `data.key` to"));
}

TEST_CASE("validation that cannot be trusted, and a label of one value, get a warning") {
  Workspace edl;
  edl.write("t.csv", rows_with_signal());
  const auto said = [&](const std::string& options) {
    return edl.run("check t.csv --label y " + options).err;
  };
  const std::string by_shop = "--set data.validation_group=shop";
  CHECK(contains(said("--set 'data.validation=./*.csv'"), "is in both `data.train` and"));
  CHECK(contains(said(by_shop + " --set data.categorical=shop"), "and a feature"));
  CHECK_FALSE(contains(said(by_shop), "warning"));
  edl.result("init t.csv --label y --output job.toml " + by_shop);
  CHECK(contains(edl.read("job.toml"), "# The column of `validation_group`"));

  for (const char* label : {"1", "3"}) {
    edl.write("t.csv", rows_under("y", [&](int, double) { return label; }));
    CHECK(contains(said(""), "the same in every record"));
  }
}

}  // namespace edl::test
