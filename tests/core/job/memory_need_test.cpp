#include "core/job/memory_need.h"

#include <doctest/doctest.h>

#include "tests/core/job/sample_job.h"
#include "tests/support/mistake.h"

namespace edl {
namespace {

constexpr int64_t gigabyte = 1'000'000'000;

/// The model has 400 MB of weights.
Plan wide_plan(std::vector<std::string> settings = {}) {
  settings.insert(settings.begin(), {"model.def=mlp", "model.params=hidden=[10000,10000]"});
  return test::sample_plan(settings);
}

std::string mistake_within(int64_t bytes, const Plan& plan) {
  return test::mistake_in([&] { expect_to_fit_in_memory(plan, bytes); });
}

}  // namespace

TEST_CASE(
    "a model is refused when its weights fit, but not with the optimizer's state and gradients") {
  CHECK(test::contains(mistake_within(3 * gigabyte, wide_plan()), "of memory"));
  CHECK(mistake_within(3 * gigabyte, wide_plan({"optimizer.name=sgd"})) == "no error");
  CHECK(mistake_within(5 * gigabyte, wide_plan()) == "no error");
}

TEST_CASE("each busy worker adds to the memory needed, and a spare one does not") {
  const auto need = [](int slots, int workers) {
    return memory_need(wide_plan({"train.grads_to_wait=" + std::to_string(slots),
                                  "cluster.workers=" + std::to_string(workers)}))
        .total();
  };

  CHECK(need(4, 4) > need(4, 2) + (0.8 * gigabyte));
  CHECK(need(2, 4) == need(2, 2));
}

TEST_CASE("a minibatch that cannot fit is blamed on its size") {
  const Plan plan = wide_plan({"train.minibatch_size=1000000", "data.train=synthetic:9000000"});

  CHECK(test::contains(mistake_within(64 * gigabyte, plan), "lower `train.minibatch_size`"));
}

TEST_CASE("what runs on other hosts does not count against this one") {
  CHECK(mistake_within(3 * gigabyte, wide_plan({"cluster.launcher=ssh", "cluster.hosts=far"})) ==
        "no error");
  CHECK(mistake_within(gigabyte, wide_plan({"cluster.launcher=slurm"})) == "no error");
}

}  // namespace edl
