// The model `tabular`, and the average of the weights.
#include "tests/e2e/sample_jobs.h"

namespace edl::test {
namespace {

constexpr std::string_view tabular_job = R"([model]
def = "tabular"
params = "width=16;members=3"

[data]
train = "steps.csv"
label = "y"
validation_fraction = 0.2

[train]
minibatch_size = 16
epochs = 2

[cluster]
threads = 1
)";

/// The label is 1 for a narrow range of a column that is mostly zeros.
struct TabularWorkspace : Workspace {
  TabularWorkspace() {
    std::string text = "gain,noise,shop,y\n";
    for (int row = 0; row < 2000; ++row) {
      const int gain = row % 4 == 0 ? 1000 + (row * 7 % 400) : 0;
      text += fmt::format("{},{}.5,s{},{}\n", gain, row * 13 % 97, row % 5,
                          gain >= 1200 && gain < 1260 ? 1 : 0);
    }
    write("steps.csv", text);
    write("job.toml", tabular_job);
  }

  std::string digest(const std::string& options) {
    return result("train job.toml " + options)["weights_digest"];
  }
};

}  // namespace

TEST_CASE("tabular learns a narrow range of a column that is mostly zeros") {
  TabularWorkspace edl;
  const Json trained = edl.result("train job.toml --set train.epochs=10");
  CHECK(trained["metrics"]["accuracy"] == 1);
  CHECK(edl.result("evaluate job.toml")["metrics"]["loss"] == trained["metrics"]["loss"]);
}

TEST_CASE("tabular trains the same weights on any cluster, and across a resume") {
  TabularWorkspace edl;
  const std::string expected = edl.digest("--workers 1 --servers 1");
  CHECK(edl.digest("--workers 2 --servers 3 --set cluster.threads=2") == expected);
  CHECK(edl.digest("--workers 2 --set cluster.strategy=allreduce") == expected);
  CHECK(edl.digest("--run-dir halves --set train.max_steps=37") != expected);
  CHECK(edl.digest("--run-dir halves --resume --workers 2 --servers 2") == expected);
}

TEST_CASE("an average changes the model, and not the course of training") {
  TabularWorkspace edl;
  CHECK(edl.digest("--run-dir averaged") !=
        edl.digest("--run-dir plain --set optimizer.average=0"));
  CHECK(edl.events("averaged", "epoch").back()["loss"].get<double>() ==
        edl.events("plain", "epoch").back()["loss"].get<double>());
}

TEST_CASE("a new run starts from the average, or with the optimizer from the latest weights too") {
  TabularWorkspace edl;
  const std::string averaged = edl.digest("--run-dir first");
  const std::string still = "--init-from first --set optimizer.learning_rate=0";
  CHECK(edl.digest(still) == averaged);
  CHECK(edl.digest(still + " --set model.init_optimizer=true") != averaged);
}

}  // namespace edl::test
