// Runs whose losses are dictated, step by step.
#include <csignal>
#include <functional>

#include "core/checkpoint/catalog.h"
#include "tests/sim/simulated_job.h"

namespace edl::sim {
namespace {

/// 300 steps, each of which reports a relative loss of `loss_at(step)`.
struct DictatedRun : SimulatedJob {
  explicit DictatedRun(std::function<double(int64_t)> losses, uint64_t seed = 0)
      : SimulatedJob("linear", 1200,
                     {"train.minibatch_size = 2", "cluster.servers = 2",
                      "checkpoint.every_steps = 10", "checkpoint.keep = 1"},
                     {.drop = 0.02, .work = Seconds(0.002)}, seed),
        loss_at(std::move(losses)) {
    dictate(world);
  }

  void dictate(World& in) {
    in.tap = [this, &in](NodeId, NodeId, Message& message) {
      if (!message.header.has_push()) return true;
      wire::Push& push = *message.header.mutable_push();
      push.set_loss(loss_at(push.step()) * push.baseline_loss());
      if (action && push.step() == action_step) in.at({}, std::exchange(action, {}));
      return true;
    };
  }

  std::function<double(int64_t)> loss_at;
  int64_t action_step = 0;
  std::function<void()> action;  // Runs once, at `action_step`.
};

double high_from_55(int64_t step) { return step < 55 ? 0.5 : 1000; }

}  // namespace

TEST_CASE("a loss that stays high fails the job at one version, and leaves the checkpoint before") {
  for (uint64_t seed = 0; seed < 4; ++seed) {
    DictatedRun run(high_from_55, seed);
    run.action_step = 100;
    if (seed % 2 == 1) run.action = [&] { run.world.kill(run.node(wire::SERVER, 0)); };
    const Diagnostic error = run.failure();
    CHECK(error.code == "diverged");
    CHECK(contains(error.message, "at version 155 "));
    CHECK(contains(error.hint, "optimizer.learning_rate"));
    CHECK(last_checkpoint(run.files) == "/run/checkpoints/version-50");
  }
}

TEST_CASE("a stop while the loss is high removes no checkpoint, and does not delay the verdict") {
  DictatedRun run(high_from_55);
  run.action_step = 70;
  run.action = [&] { run.world.interrupt(SIGTERM); };
  const int64_t stopped_at = run.world.run().value().model_version;
  CHECK(checkpoint_versions(run.files, "/run/checkpoints") == std::vector<int64_t>{50, stopped_at});

  World resumed(run.plan, run.files, {}, 1);
  run.dictate(resumed);
  CHECK(contains(resumed.run().value().error.value().message, "at version 155 "));
}

TEST_CASE("a job whose last steps have a high loss fails, and does not save its weights") {
  DictatedRun run([](int64_t step) { return step < 295 ? 0.5 : 1000; });
  CHECK(run.failure().code == "diverged");
  CHECK(last_checkpoint(run.files) == "/run/checkpoints/version-290");
}

TEST_CASE("spikes, an overshoot that recovers and a poor start that improves are no divergence") {
  const std::vector<std::function<double(int64_t)>> sound = {
      [](int64_t step) { return step % 3 == 2 ? 1e4 : 0.001; },
      [](int64_t step) { return step > 0 && step < 80 ? 1e4 : 0.5; },
      [](int64_t step) { return 500.0 - static_cast<double>(step); },
      [](int64_t step) { return step == 0 ? 1e-9 : 3; }};
  for (const auto& losses : sound) CHECK(DictatedRun(losses).finish().model_version == 300);
}

}  // namespace edl::sim
