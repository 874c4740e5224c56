// `model.def = "auto"`, and training with no job file.
#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include <fmt/core.h>

#include "core/base/random.h"
#include "tests/data_files/writers.h"
#include "tests/e2e/harness.h"

namespace edl::test {
namespace {

/// The columns `a` and `b` are normal numbers, and `label_of` gets them with a third as noise.
std::string table_with_label(const std::string& name, int records,
                             const std::function<double(double, double, double)>& label_of) {
  std::string text = "a,b," + name + '\n';
  for (int i = 0; i < records; ++i) {
    const RandomKey key = RandomKey(7).with(i);
    text += fmt::format("{},{},{}\n", key.normal(0), key.normal(1),
                        label_of(key.normal(0), key.normal(1), key.normal(2)));
  }
  return text;
}

double is_high(double a, double /*b*/, double noise) { return a + (noise / 4) > 0 ? 1 : 0; }

double rating_of(double a, double /*b*/, double noise) {
  return std::clamp(std::round(3 + a + (noise / 2)), 1.0, 5.0);
}

/// Whole-number users `p` and items `q` under names that give no hint, and a quantity `r`.
std::string anonymous_clicks(int first, int records) {
  std::string text = "p,q,r,clicked\n";
  for (int i = first; i < first + records; ++i) {
    const RandomKey key = RandomKey(3).with(i);
    const uint64_t user = key.below(0, 300);
    const uint64_t item = key.below(1, 100);
    const uint64_t amount = key.below(2, 200);
    const double logit = RandomKey(4).normal(user) + RandomKey(5).normal(item) +
                         (static_cast<double>(amount) / 100) - 2;
    text += fmt::format("{},{},{},{}\n", user, 7 * item, amount,
                        key.uniform(3) * (1 + std::exp(-logit)) < 1 ? 1 : 0);
  }
  return text;
}

std::string chosen_job(Workspace& edl, const std::string& arguments) {
  return edl.result("check " + arguments)["job"].get<std::string>();
}

std::vector<double> predicted_numbers(Workspace& edl, const std::string& run,
                                      const std::string& data) {
  edl.result(fmt::format("predict --checkpoint {0} --data {1} --output {0}.csv", run, data));
  const std::vector<std::string> lines = lines_of(edl.read(run + ".csv"));
  std::vector<double> numbers;
  for (size_t i = 1; i < lines.size(); ++i) {
    numbers.push_back(std::stod(lines[i].substr(lines[i].rfind(',') + 1)));
  }
  return numbers;
}

}  // namespace

TEST_CASE("a data file trains with no job, in a run of its name that says how to predict") {
  Workspace edl;
  edl.write("sales.2024.csv", table_with_label("high", 400, is_high));

  const Finished trained = edl.run("train sales.2024.csv --label high");

  CHECK(contains(trained.err, "data.validation_fraction = "));
  CHECK(contains(trained.err, "edl predict --checkpoint runs/sales/001 --data FILE"));
  CHECK(edl.result("evaluate --checkpoint runs/sales/001")["metrics"]["auc"].get<double>() > 0.9);
  CHECK(contains(edl.mistake("train sales.2024.csv"), "--label COLUMN"));
}

TEST_CASE("the data alone, a job of two keys and the job that init writes give one digest") {
  Workspace edl;
  edl.write("clicks.csv", anonymous_clicks(0, 3000));
  edl.write("amounts.csv", table_with_label("clicked", 100, [](double a, double, double noise) {
              return std::exp(a + noise);
            }));
  for (const std::string name : {"clicks", "amounts"}) {
    edl.write("two.toml", fmt::format("data = {{train = '{}.csv', label = 'clicked'}}", name));
    edl.result(fmt::format("init {0}.csv --label clicked --output {0}.toml", name));

    const Json digest = edl.result(fmt::format("train {}.toml", name))["weights_digest"];

    CHECK_FALSE(contains(edl.read(name + ".toml"), "auto"));
    CHECK(edl.result("train two.toml --workers 1")["weights_digest"] == digest);
    CHECK(edl.result(fmt::format("train {}.csv --label clicked", name))["weights_digest"] ==
          digest);
  }
}

TEST_CASE("a job left to auto resumes and is evaluated with the choices that its run recorded") {
  Workspace edl;
  edl.write("t.csv", table_with_label("stars", 200, rating_of));
  edl.write("job.toml", "model.def = 'auto'\ndata = {train = 't.csv', label = 'stars'}");
  const Json whole = edl.result("train job.toml --set train.epochs=4");

  const Finished scored = edl.run("evaluate job.toml --json");
  CHECK(scored.json()["metrics"]["rmse"] == whole["metrics"]["rmse"]);
  CHECK_FALSE(contains(scored.err, "warning"));
  for (const std::string train : {"train job.toml", "train t.csv --label stars"}) {
    edl.result(train + " --set train.epochs=2");
    const Json resumed = edl.result(train + " --set train.epochs=4 --resume");
    CHECK(resumed["start_version"].get<int>() > 0);
    CHECK(resumed["weights_digest"] == whole["weights_digest"]);
  }
}

TEST_CASE("what a job states wins over auto") {
  Workspace edl;
  edl.write("t.csv", anonymous_clicks(0, 3000));

  const std::string job = chosen_job(
      edl,
      "t.csv --label clicked --set train.minibatch_size=7 --set train.epochs=3 --set "
      "'data.validation=[]' --set 'model.params=hidden=[5]' --set optimizer.learning_rate=0.5");

  for (const char* part : {"minibatch_size = 7\n", "epochs = 3\n", "hidden = [5]"}) {
    CHECK_MESSAGE(contains(job, part), job);
  }
  for (const char* part : {"validation_fraction", "patience", "learning_rate = 0.0"}) {
    CHECK_MESSAGE(!contains(job, part), job);
  }
  CHECK(contains(chosen_job(edl, "t.csv --label clicked --set data.numeric=p"), R"(ids = ["q"])"));
  CHECK(contains(edl.mistake("check t.csv --label clicked --set train.epoch=1"), "`epochs`?"));
}

TEST_CASE("auto starts from a run with that run's model") {
  Workspace edl;
  edl.write("t.csv", table_with_label("high", 100, is_high));
  edl.result(
      "train t.csv --label high --run-dir first --set model.def=dcn --set "
      "model.params=cross_layers=1 --set train.epochs=1");

  edl.result("train t.csv --label high --run-dir second --init-from first --set train.epochs=1");

  CHECK(contains(edl.read("second/job.toml"), R"(def = "dcn")"));
  CHECK(contains(edl.read("second/job.toml"), "cross_layers = 1"));
}

TEST_CASE("auto trains on a table of a few records") {
  for (const int records : {4, 20}) {
    Workspace edl;
    edl.write("t.csv",
              table_with_label("y", records, [](double a, double b, double) { return a + b; }));
    CHECK(edl.result("train t.csv --label y")["status"] == "finished");
  }
}

TEST_CASE("auto reads ratings and counts as numbers, and class codes as classes") {
  Workspace edl;
  const auto task_for = [&](const std::string& name, const auto& label_of,
                            const std::string& options = "") {
    edl.write("t.csv", table_with_label(name, 1500, label_of));
    const Json result = edl.result(fmt::format("check t.csv --label {} {}", name, options));
    return std::string(result["classes"].empty() ? "numbers" : "classes");
  };
  const auto count_of = [](double a, double, double noise) {
    return std::min(15.0, std::floor(std::exp((a + noise) / 2)));
  };
  const auto code_among = [](int codes) {
    return [codes](double a, double b, double) {
      const auto sector = static_cast<int>((std::atan2(a, b) / 6.2832 + 0.5) * codes);
      return static_cast<double>(sector * (codes == 5 ? 2 : 11) % codes);
    };
  };

  CHECK(task_for("y", rating_of) == "numbers");
  CHECK(contains(edl.run("check t.csv --label y").err, "set `data.task` to \"multiclass\""));
  CHECK(task_for("y", count_of) == "numbers");
  CHECK(task_for("y", code_among(5)) == "classes");
  CHECK(task_for("y", code_among(26)) == "classes");
  CHECK(task_for("cover_type", rating_of) == "classes");
  CHECK(task_for("rating", code_among(5)) == "numbers");
  CHECK(task_for("y", rating_of, "--set model.metrics=accuracy") == "classes");
  CHECK(task_for("y", rating_of, "--set data.task=multiclass") == "classes");
  CHECK(task_for("rating", rating_of, "--set model.def=mlp") == "classes");
}

TEST_CASE("a label that was never negative is neither predicted nor scored so") {
  Workspace edl;
  edl.write("t.csv", table_with_label("y", 300, [](double a, double, double noise) {
              return std::max(0.0, 3 + a + (noise / 4));
            }));
  edl.write("far.csv", "a,b,y\n-40,0,0\n");
  const std::string train = "train t.csv --label y --set model.def=linear --run-dir ";
  edl.result(train + "free");
  edl.result(train + "bound --set model.min_prediction=0");

  CHECK(contains(chosen_job(edl, "t.csv --label y"), "min_prediction = 0"));
  CHECK(predicted_numbers(edl, "free", "far.csv").at(0) < -10);
  CHECK(predicted_numbers(edl, "bound", "far.csv").at(0) == 0);
  CHECK(edl.result("evaluate --checkpoint bound --data far.csv")["metrics"]["mae"] < 1e-5);

  edl.write("t.csv", edl.read("t.csv") + "0,0,-0.01\n");
  CHECK_FALSE(contains(chosen_job(edl, "t.csv --label y"), "min_prediction"));
  CHECK(contains(edl.mistake("check t.csv --label y --set model.loss=poisson"), "never negative"));
}

TEST_CASE("a skewed label is predicted above 0, and at its mean rather than its median") {
  Workspace edl;
  // The mean is e^0.625 = 1.87. Fitting the logarithm would give e^0.125 = 1.13.
  edl.write("t.csv", table_with_label("y", 4000, [](double a, double, double noise) {
              return std::exp((a / 2) + noise);
            }));
  edl.result("train t.csv --label y --run-dir run");

  const std::vector<double> predicted = predicted_numbers(edl, "run", "t.csv");

  CHECK(contains(edl.read("run/job.toml"), R"(loss = "poisson")"));
  CHECK(std::ranges::min(predicted) > 0);
  CHECK(std::abs((std::reduce(predicted.begin(), predicted.end()) / 4000) - 1.87) < 0.25);
}

TEST_CASE("auto finds unnamed ids, and comes within 0.005 AUC of a deepfm job that names them") {
  Workspace edl;
  edl.write("train.csv", anonymous_clicks(0, 20'000));
  edl.write("test.csv", anonymous_clicks(20'000, 10'000));
  edl.write("hand.toml",
            "model.def = 'deepfm'\ntrain.epochs = 20\nevaluation.patience = 2\n[data]\ntrain = "
            "'train.csv'\nlabel = 'clicked'\nids = ['p', 'q']\nvalidation_fraction = 0.1");
  const auto auc_of = [&](const std::string& job, const std::string& run) {
    edl.result(fmt::format("train {} --run-dir {}", job, run));
    return edl.result("evaluate --data test.csv --checkpoint " + run)["metrics"]["auc"]
        .get<double>();
  };

  const double by_hand = auc_of("hand.toml", "hand");

  CHECK(by_hand > 0.75);
  CHECK(auc_of("train.csv --label clicked", "chosen") > by_hand - 0.005);
  CHECK(contains(edl.read("chosen/job.toml"), R"(ids = ["p", "q"])"));
}

TEST_CASE("auto learns a click log whose users and items matter only in pairs") {
  Workspace edl;
  std::string table = "user_id,item_id,clicked\n";
  for (int i = 0; i < 12'000; ++i) {
    const RandomKey key = RandomKey(9).with(i);
    const uint64_t user = key.below(0, 100);
    const uint64_t item = key.below(1, 60);
    const double logit = 4 * RandomKey(4).normal(user) * RandomKey(5).normal(item);
    table +=
        fmt::format("{},{},{}\n", user, item, key.uniform(2) * (1 + std::exp(-logit)) < 1 ? 1 : 0);
  }
  edl.write("t.csv", table);

  CHECK(edl.result("train t.csv --label clicked")["metrics"]["auc"].get<double>() > 0.8);
  CHECK(contains(edl.read("runs/t/001/job.toml"), R"(def = "deepfm")"));
}

TEST_CASE("a folder of images of any size gets a convolutional model") {
  for (const ImageSize size : {ImageSize{3, 5, 1}, ImageSize{20, 200, 3}}) {
    Workspace edl;
    for (int i = 0; i < 12; ++i) {
      edl.write(
          fmt::format("photos/{}/{}.png", i % 2 == 0 ? "dark" : "light", i),
          png_file(size, std::string(size.value_count(), static_cast<char>(i + (i % 2 * 100)))));
    }
    CHECK(contains(edl.run("check photos").out, "conv_2"));
    edl.result("train photos/ --set train.epochs=1");
    CHECK(edl.exists("runs/photos/001"));
  }
}

TEST_CASE("auto leaves out a copy of the label, unless the job has its own list to ignore") {
  Workspace edl;
  std::string table = "x,outcome,y\n";
  for (int i = 0; i < 60; ++i) table += fmt::format("{}.5,{},{}\n", i % 7, "ab"[i % 2], i % 2);
  edl.write("t.csv", table);

  CHECK(contains(chosen_job(edl, "t.csv --label y"), R"(ignore = ["outcome"])"));
  CHECK(contains(edl.run("check t.csv --label y --set 'data.ignore=[]'").err, "copy of the label"));
}

}  // namespace edl::test
