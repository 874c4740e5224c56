#include "tests/sim/simulated_job.h"

namespace edl::sim {
namespace {

const std::vector<std::string> ranking_job = {
    "data.task = 'binary'",     "data.validation = 'synthetic:400'",
    "data.group = 'user'",      "model.metrics = ['auc', 'gauc', 'ndcg@3']",
    "train.minibatch_size = 8", "train.epochs = 1",
    "cluster.workers = 3"};

}  // namespace

TEST_CASE("scores that spill to disk over a lossy network rank as they do in one memory") {
  SimulatedJob job("linear", 16, ranking_job,
                   {.drop = 0.1, .repeat = 0.1, .sizes = {.sort_memory_bytes = 300}});
  const MetricValues metrics = job.finish().metrics;
  for (const auto& metric : metrics) CHECK(metric.second);
  CHECK(metrics == evaluate_serially(job.plan, train_serially(job.plan)));
}

TEST_CASE("a disk that is too full for an evaluation's scores fails the job, and says what to do") {
  SimulatedJob job("linear", 16, ranking_job, {.sizes = {.sort_memory_bytes = 300}});
  job.files.set_gate(
      [](const test::FileChange& change) { return change.path.starts_with("/run"); });
  const Diagnostic error = job.failure();
  CHECK(error.code == "io_error");
  CHECK(contains(error.message, "too many scores to sort in memory"));
  CHECK(contains(error.message, "EDL_CACHE_DIR"));
}

}  // namespace edl::sim
