#include "core/job/job.h"

#include <doctest/doctest.h>

#include "tests/core/job/sample_job.h"
#include "tests/support/mistake.h"

namespace edl {
namespace {

using test::contains;
using test::sample_job;

ClusterOptions cluster_on(int64_t cores, const std::vector<std::string>& settings) {
  return check_job(sample_job(settings), {.usable_cores = cores}).job.cluster;
}

std::string job_mistake(const std::vector<std::string>& settings) {
  return test::mistake_in([&] { test::sample_plan(settings); });
}

}  // namespace

TEST_CASE("workers follow grads_to_wait, up to the usable cores") {
  CHECK(cluster_on(16, {}).workers == 2);
  CHECK(cluster_on(3, {"train.grads_to_wait=8"}).workers == 3);
  CHECK(cluster_on(1, {"train.mode=async"}).workers == 2);
}

TEST_CASE("a resolved job names threads only if they were stated") {
  const auto resolved = [](const std::vector<std::string>& settings) {
    return config::to_toml(to_node(check_job(sample_job(settings), {.usable_cores = 16}).job));
  };
  CHECK_FALSE(contains(resolved({}), "threads"));
  CHECK(contains(resolved({"cluster.threads=3"}), "threads = 3"));
}

TEST_CASE("a key that the mode cannot honour gets a warning and is reset") {
  const CheckedJob async = check_job(sample_job({"train.mode=async", "train.grads_to_wait=2"}), {});
  REQUIRE(async.warnings.size() == 1);
  CHECK(async.warnings[0].key == "train.grads_to_wait");
  CHECK(async.job.train.grads_to_wait == 1);

  const CheckedJob sync =
      check_job(sample_job({"train.get_model_steps=4", "train.max_staleness=0"}), {});
  CHECK(sync.warnings.size() == 2);
  CHECK(sync.job.train.get_model_steps == 1);
  CHECK_FALSE(sync.job.train.max_staleness.has_value());

  CHECK(check_job(sample_job({"train.mode=async"}), {}).warnings.empty());
}

TEST_CASE("the resolved job reads back as itself, on another machine too") {
  for (const char* mode : {"train.mode=sync", "train.mode=async"}) {
    const config::Node table =
        sample_job({mode, "model.def=mlp", "model.params=hidden=[4]", "data.label_map.'a.'=b",
                    "features.age.transform=log", "optimizer.schedule.name=cosine"});
    const std::string resolved =
        config::to_toml(to_node(check_job(table, {.usable_cores = 8}).job));

    const CheckedJob again = check_job(config::parse_toml(resolved, "job.toml"), {});

    CHECK(config::to_toml(to_node(again.job)) == resolved);
    CHECK(again.warnings.empty());
  }
}

TEST_CASE("problems of the keys, the model and the optimizer come together") {
  const std::string errors =
      job_mistake({"train.epoch=2", "model.def=linaer", "optimizer.name=sgd", "optimizer.mometum=1",
                   "cluster.workers=0", "train.steps_per_epoch=0", "name=a/b"});

  for (const char* part : {"`epochs`?", "`linear`?", "`momentum`?", "`cluster.workers` must",
                           "`train.steps_per_epoch` cannot", "`name` cannot"}) {
    CHECK_MESSAGE(contains(errors, part), errors);
  }
}

TEST_CASE("keys that need something else say what") {
  CHECK(contains(job_mistake({"data.train="}), "no data to train on"));
  CHECK(contains(job_mistake({"evaluation.patience=2"}), "needs validation data"));
  CHECK(contains(job_mistake({"evaluation.monitor=auc"}), "`rmse`"));
  CHECK(contains(job_mistake({"data.transform=blur"}), "no plug-in provides"));
  CHECK(contains(job_mistake({"cluster.launcher=ssh"}), "has no hosts"));
  CHECK(contains(job_mistake({"cluster.launcher=k8s"}), "`local`"));
  CHECK(contains(job_mistake({"train.batch_size=8"}), "`minibatch_size`"));
}

TEST_CASE("a plan comes back from its text as it was") {
  Plan plan = test::sample_plan({"data.validation=synthetic:32"});
  plan.purpose = Purpose::predict;
  plan.checkpoint = "/odd \xFF:path";
  plan.output = {
      .path = "/out", .keeps_formulas = true, .columns = {"a=prediction", "b=prediction"}};
  const std::string text = serialize_plan(plan);

  const Plan copy = parse_plan(text);

  CHECK(serialize_plan(copy) == text);
  CHECK(copy.checkpoint == plan.checkpoint);
  CHECK(copy.scoring_data.value_or(PreparedData{}).records == 32);
  CHECK_THROWS_AS(parse_plan(text.substr(0, text.size() - 1)), IoError);
}

}  // namespace edl
