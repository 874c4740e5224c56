#include "core/job/resume.h"

#include <doctest/doctest.h>

#include "tests/core/job/sample_job.h"
#include "tests/support/mistake.h"
#include "tests/support/scratch_folder.h"

namespace edl {
namespace {

using test::contains;
using Overrides = std::vector<std::string>;

/// The run has 2 steps an epoch, and has finished its 2 epochs.
std::string resume_mistake(Overrides before, const Overrides& changes) {
  before.emplace_back("train.epochs=2");
  const Plan trained = test::sample_plan(before);
  const Manifest manifest{.state = {.version = 4}, .provenance = trained.provenance()};
  before.insert(before.end(), changes.begin(), changes.end());
  const Plan plan = test::sample_plan(before);
  return test::mistake_in([&] {
    const Job recorded = job_from_toml(manifest.provenance.job, "the checkpoint");
    check_resumed_job(plan.job, recorded);
    check_resumed_plan(plan, recorded, manifest);
  });
}

}  // namespace

TEST_CASE("the length, the cluster, checkpoints and evaluation may change on resume") {
  CHECK(resume_mistake({}, {"train.epochs=9", "train.max_steps=12", "train.minibatches_per_task=3",
                            "cluster.workers=3", "cluster.servers=2", "checkpoint.every_steps=1",
                            "data.validation=synthetic:9", "evaluation.patience=2",
                            "name=other"}) == "no error");
}

TEST_CASE("a change that would alter what was trained is refused by name") {
  for (const std::string change :
       {"seed=1", "train.minibatch_size=32", "train.grads_to_wait=1", "train.mode=async",
        "train.steps_per_epoch=5", "optimizer.learning_rate=0.5", "optimizer.clip_norm=1",
        "optimizer.name=adam", "data.shuffle=false", "data.validation_fraction=0.5",
        "model.def=mlp"}) {
    const std::string error = resume_mistake({}, {change});
    CHECK_MESSAGE(contains(error, "`" + change.substr(0, change.find('=')) + "` is "), error);
  }
}

TEST_CASE("a key that was dropped is a change too") {
  const Plan before = test::sample_plan({"optimizer.clip_norm=1"});

  CHECK(contains(test::mistake_in([&] { check_resumed_job(test::sample_plan().job, before.job); }),
                 "`optimizer.clip_norm` is not set, but was 1.0"));
}

TEST_CASE("other data is refused") {
  CHECK(contains(resume_mistake({}, {"data.train=synthetic:255"}), "255 records, and had 256"));
}

TEST_CASE("where a run's fingerprint cannot be recomputed, its features recognise its data") {
  for (const std::string model : {"mlp", "linear"}) {
    test::ScratchFolder folder;
    const auto plan_for = [&](const std::string& last_rows, const Features* fitted) {
      const std::string path =
          folder.write("data.csv", "x,c,label\n1.5,a,0.5\n,a,2.5\n" + last_rows);
      const config::Node job = test::sample_job({"model.def=" + model, "data.train=" + path});
      return make_training_plan(check_job(job, {}), fitted, {.cache_folder = folder.path("cache")});
    };
    const Plan trained = plan_for("4.5,b,7.5\n", nullptr);
    const auto mistake_with = [&](const std::string& last_rows) {
      Plan plan = plan_for(last_rows, &trained.features);
      plan.train.fingerprint = "2:" + plan.train.fingerprint;
      return test::mistake_in(
          [&] { check_resumed_plan(plan, trained.job, {.provenance = trained.provenance()}); });
    };

    CHECK(mistake_with("4.5,b,7.5\n") == "no error");
    CHECK(contains(mistake_with("4.75,b,7.5\n"), "the column `x` has other values"));
    CHECK(contains(mistake_with("4.5,a,7.5\n"), "the column `c` has other values"));
    CHECK(contains(mistake_with("4.5,b,8.5\n"), "the column `label` has other values"));
    CHECK(contains(mistake_with("4.5,b,7.5\n3,b,3.5\n"), "4 records, and had 3"));
  }
}

TEST_CASE("a job that ends before the checkpoint is refused") {
  CHECK(contains(resume_mistake({}, {"train.epochs=1"}), "raise `train.epochs`"));
  CHECK(contains(resume_mistake({}, {"train.max_steps=3"}), "raise `train.max_steps`"));
  CHECK(resume_mistake({}, {"train.max_steps=4"}) == "no error");
}

TEST_CASE("a schedule that spans the job fixes its length") {
  const std::string cosine = "optimizer.schedule.name=cosine";

  CHECK(contains(resume_mistake({cosine}, {"train.epochs=3"}), "`optimizer.schedule`"));
  CHECK(resume_mistake({cosine}, {"cluster.workers=1"}) == "no error");
  CHECK(resume_mistake({cosine, "optimizer.schedule.total_steps=9"}, {"train.epochs=3"}) ==
        "no error");
}

TEST_CASE("the threads may change") {
  CHECK(resume_mistake({"cluster.threads=1"}, {"cluster.threads=3"}) == "no error");
}

}  // namespace edl
