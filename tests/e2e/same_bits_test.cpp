// In sync mode the weights depend on the job, the data and the seed, and on nothing else.
#include "tests/e2e/harness.h"

namespace edl::test {
namespace {

// 5 steps an epoch, of which the last is short and has two slots.
constexpr std::string_view digest_job = R"([data]
train = "synthetic:106"

[train]
minibatch_size = 8
grads_to_wait = 3
epochs = 2

[cluster]
threads = 1
)";

void check_one_digest(const std::string& model) {
  Workspace edl;
  edl.write("job.toml", std::string(digest_job) + "[model]\n" + model);
  const auto digest = [&](const std::string& options) {
    return edl.result("train job.toml " + options)["weights_digest"].get<std::string>();
  };
  const std::string expected = digest("--workers 1 --servers 1");

  for (const char* cluster :
       {"--workers 2 --servers 1", "--workers 3 --servers 2", "--workers 1 --servers 3",
        "--workers 2 --servers 3", "--workers 1 --servers 1 --set cluster.shared_memory=false",
        "--workers 3 --servers 2 --set cluster.shared_memory=false",
        "--set train.minibatches_per_task=1"}) {
    CHECK_MESSAGE(digest(cluster) == expected, cluster);
  }
  CHECK(digest("--run-dir halves --set train.max_steps=7") != expected);
  CHECK(digest("--run-dir halves --resume --workers 3 --servers 2") == expected);
  CHECK(digest("--set seed=1") != expected);
}

}  // namespace

TEST_CASE("mlp trains the same weights on any cluster, and across a resume") {
  check_one_digest("def = 'mlp'\nparams = 'hidden=[32];dropout=0.1'");
}

TEST_CASE("din trains the same weights on any cluster, and across a resume") {
  check_one_digest("def = 'din'");
}

TEST_CASE("mmoe trains the same weights for its tasks on any cluster, and across a resume") {
  check_one_digest("def = 'mmoe'\n[task.click]\n[task.price]\ntype = 'regression'\nweight = 0.5");
}

TEST_CASE("mnist, with dropout and BatchNorm, trains the same weights on any cluster") {
  check_one_digest("def = 'mnist'");
}

}  // namespace edl::test
