#include <cmath>
#include <csignal>
#include <limits>

#include "core/checkpoint/catalog.h"
#include "tests/sim/simulated_job.h"
#include "tests/sim/spies.h"

namespace edl::sim {
namespace {

/// 100 steps, which take about three seconds.
std::vector<std::string> longer_job(std::vector<std::string> settings = {}) {
  settings.insert(settings.end(), {"train.minibatch_size = 2", "train.epochs = 2"});
  return settings;
}

constexpr int64_t longer_job_records = 200;

/// Calls `action` once, with the worker that first pushes for that step.
void at_step(SimulatedJob& rig, int64_t step, std::function<void(NodeId)> action) {
  rig.world.tap = [&rig, step, action = std::move(action)](NodeId from, NodeId,
                                                           Message& message) mutable {
    if (action && message.header.has_push() && message.header.push().step() == step) {
      rig.world.at({}, [from, once = std::exchange(action, {})] { once(from); });
    }
    return true;
  };
}

}  // namespace

TEST_CASE(
    "a frozen worker's work is reassigned long before its timeout, and its waking is harmless") {
  for (const std::string mode : {"sync", "async"}) {
    CAPTURE(mode);
    SimulatedJob rig(
        "normed", longer_job_records,
        longer_job({"cluster.worker_timeout_seconds = 100", "train.mode = '" + mode + "'"}));
    at_step(rig, 10, [&](NodeId worker) { rig.world.freeze(worker, Seconds(90)); });
    const Outcome outcome = rig.finish();
    CHECK(rig.world.now() < Seconds(10));
    CHECK(outcome.restarts.worker == 0);
    CHECK(outcome.records_trained == 2 * longer_job_records);
  }
  SimulatedJob woken("normed", longer_job_records, longer_job());
  at_step(woken, 10, [&](NodeId worker) { woken.world.freeze(worker, Seconds(1)); });
  woken.finish();
  CHECK(woken.difference_from_serial() == "");
}

TEST_CASE("a spare takes over from a worker that is slow but alive") {
  SimulatedJob rig("linear", longer_job_records, longer_job({"cluster.workers = 3"}));
  at_step(rig, 10, [&](NodeId worker) { rig.world.slow_down(worker, Seconds(1)); });
  CHECK(rig.finish().restarts.worker == 0);
  CHECK(rig.world.now() < Seconds(10));
}

TEST_CASE("a lone worker that hangs in a minibatch is replaced, although its heartbeats go on") {
  SimulatedJob rig("linear", longer_job_records, longer_job({"cluster.workers = 1"}));
  at_step(rig, 10, [&](NodeId worker) { rig.world.slow_down(worker, Seconds(10000)); });
  CHECK(rig.finish().restarts.worker == 1);
  CHECK(rig.difference_from_serial() == "");
}

TEST_CASE("a minibatch in which every worker hangs ends the job") {
  SimulatedJob rig("linear", longer_job_records, longer_job({"cluster.max_restarts = 2"}));
  rig.world.tap = [&](NodeId from, NodeId, Message& message) {
    if (message.header.pull().version() >= 10) rig.world.slow_down(from, Seconds(10000));
    return true;
  };
  CHECK(contains(rig.failure().message, "gave up after 2 restarts"));
}

TEST_CASE("a first minibatch that takes minutes causes one warning and no restart") {
  SimulatedJob rig("linear", 4, {"train.minibatch_size = 2"});
  rig.world.tap = [&](NodeId, NodeId, Message& message) {
    if (message.header.has_assignment()) rig.world.slow_down_workers(Seconds(100));
    return true;
  };
  CHECK(rig.finish().restarts.worker == 0);
  REQUIRE(rig.world.transcript.warnings.size() == 1);
  CHECK(contains(rig.world.transcript.warnings[0].message, "60 s on its first minibatch"));
}

TEST_CASE("a pass's short last minibatch does not make the next look as if it hung") {
  SimulatedJob rig(
      "linear", 65,
      {"train.grads_to_wait = 1", "train.epochs = 3", "cluster.worker_timeout_seconds = 1"});
  const auto take = [&](Seconds time) { rig.world.slow_down(rig.node(wire::WORKER, 0), time); };
  const Spies spies{
      .loaded = [&](int64_t, int64_t,
                    const Minibatch& loaded) { take(loaded.records * Seconds(0.1)); },
      .trained = [&](const WeightsView&, const GradientsView&, double&) { take({}); }};
  rig.world.engine_factories = [&](NodeId) { return spied_factories(rig.plan, spies); };
  CHECK(rig.finish().restarts.worker == 0);
}

TEST_CASE("minibatches that take longer than the timeout cause no restart and no warning") {
  SimulatedJob rig("linear", 12,
                   {"train.minibatch_size = 2", "train.grads_to_wait = 3", "cluster.workers = 2",
                    "cluster.worker_timeout_seconds = 1"},
                   {.work = Seconds(5)});
  CHECK(rig.finish().restarts.worker == 0);
  CHECK(rig.world.transcript.warnings.empty());
}

TEST_CASE("a silent server is blamed, and not the workers that wait for it") {
  SimulatedJob rig("linear", longer_job_records, longer_job({"cluster.servers = 2"}));
  at_step(rig, 10, [&](NodeId) { rig.world.freeze(rig.node(wire::SERVER, 1), Seconds(500)); });
  const Outcome outcome = rig.finish();
  CHECK(outcome.restarts.server == 1);
  CHECK(outcome.restarts.worker == 0);
  CHECK(contains(rig.world.transcript.warnings.at(0).message, "server 1 stopped answering"));
}

TEST_CASE("a lost server without a replica costs only the steps since the last checkpoint") {
  SimulatedJob rig("normed", longer_job_records, longer_job({"checkpoint.every_steps = 20"}));
  at_step(rig, 55, [&](NodeId) { rig.world.kill(rig.node(wire::SERVER, 0)); });
  const Outcome outcome = rig.finish();
  CHECK(outcome.steps_replayed >= 10);
  CHECK(outcome.steps_replayed <= 16);
  CHECK(rig.difference_from_serial() == "");
  CHECK(standing_events(rig.files, "epoch").size() == 2);
  CHECK(contains(rig.files.read_text("/run/metrics.jsonl"),
                 R"({"event":"rollback","generation":2,"version":40,)"));
}

TEST_CASE("messages of another run or an earlier generation are ignored") {
  SimulatedJob rig("linear", longer_job_records, longer_job());
  std::set<std::pair<NodeId, uint64_t>> sent;
  rig.world.tap = [&](NodeId from, NodeId, Message& message) {
    wire::Envelope& header = message.header;
    if (!header.has_push() || header.push().step() > 1) return true;
    if (!sent.emplace(from, header.request()).second) return true;  // The repeat gets through.
    if (header.push().step() == 0) header.set_run(header.run() + 1);
    if (header.push().step() == 1) header.set_generation(header.generation() - 1);
    header.mutable_push()->set_weight(header.push().slot() == 0 ? 1000 : 1);
    return true;
  };
  rig.finish();
  CHECK(rig.difference_from_serial() == "");
}

TEST_CASE("generations do not repeat when a run is resumed") {
  SimulatedJob rig("linear", longer_job_records, longer_job());
  at_step(rig, 5, [&](NodeId) { rig.world.kill_supervisor(); });
  REQUIRE_FALSE(rig.world.run().has_value());
  World resumed(rig.plan, rig.files, {}, 1);
  resumed.run();
  CHECK(contains(standing_events(rig.files, "start").back(), R"("generation":2)"));
}

TEST_CASE("checkpoints come by time when the job asks for none, and training goes on meanwhile") {
  SimulatedJob rig("linear", 2000, {"train.minibatch_size = 2"});
  bool is_writing = false;
  int pushes_while_writing = 0;
  rig.world.tap = [&](NodeId, NodeId, Message& message) {
    const wire::Envelope& header = message.header;
    is_writing |= header.has_snapshot();
    is_writing &= header.report().notices_size() == 0;
    pushes_while_writing += is_writing && header.has_push() ? 1 : 0;
    return true;
  };
  rig.finish();
  CHECK(standing_events(rig.files, "checkpoint").size() >= 2);
  CHECK(pushes_while_writing > 0);
}

TEST_CASE("a job progresses although it loses its server more often than it would usually save") {
  SimulatedJob rig("linear", 2000, {"train.minibatch_size = 2"});
  for (int kill = 1; kill <= 100; ++kill) {
    rig.world.at(kill * Seconds(2), [&] {
      for (const NodeId server : rig.world.live(wire::SERVER)) rig.world.kill(server);
    });
  }
  CHECK(rig.finish().restarts.server > 3);
  CHECK(rig.difference_from_serial() == "");
}

TEST_CASE("a minibatch that keeps killing its workers ends the job with the first fault") {
  SimulatedJob rig("linear", longer_job_records,
                   longer_job({"cluster.max_restarts = 3", "checkpoint.every_steps = 10"}));
  int deaths = 0;
  rig.world.tap = [&](NodeId from, NodeId, Message& message) {
    const wire::Push& push = message.header.push();
    if (push.step() != 25 || push.slot() != 1) return true;
    // The supervisor hears of the steps before it hears of the death, which is then the first
    // fault.
    rig.world.freeze(from, Seconds(1));
    rig.world.at(rig.world.now() + (3 * tick_interval), [&rig, from] { rig.world.kill(from); });
    ++deaths;
    return false;
  };
  const Diagnostic error = rig.failure();
  CHECK(error.message.starts_with(rig.world.transcript.warnings.at(0).message.substr(
      0, sizeof "worker 0 was killed by SIGKILL")));
  CHECK(contains(error.message, "gave up after 3 restarts"));
  CHECK(deaths <= 9);
  CHECK(last_checkpoint(rig.files) == "/run/checkpoints/version-20");
}

TEST_CASE("workers that die while lost steps are trained again do not use the budget up") {
  SimulatedJob rig("linear", longer_job_records,
                   longer_job({"cluster.max_restarts = 1", "checkpoint.every_steps = 1000"}));
  std::vector<int64_t> fatal_steps = {60, 40, 20, 90};  // Consumed from the back.
  rig.world.tap = [&](NodeId, NodeId, Message& message) {
    const wire::Envelope& header = message.header;
    if (fatal_steps.empty() || header.push().step() != fatal_steps.back()) return true;
    const wire::Kind victim = fatal_steps.back() == 90 ? wire::SERVER : wire::WORKER;
    fatal_steps.pop_back();
    rig.world.at({}, [&rig, victim] { rig.world.kill(rig.node(victim, 0)); });
    return true;
  };
  CHECK(rig.finish().restarts.worker == 3);
}

TEST_CASE("a server that keeps dying at the same step ends the job, despite the replayed steps") {
  SimulatedJob rig("linear", longer_job_records,
                   longer_job({"cluster.max_restarts = 2", "checkpoint.every_steps = 1000"}));
  rig.world.tap = [&](NodeId, NodeId to, Message& message) {
    if (message.header.push().step() == 30) rig.world.at({}, [&rig, to] { rig.world.kill(to); });
    return true;
  };
  CHECK(rig.failure().message.starts_with("server 0 was killed"));
}

TEST_CASE("a loss or a gradient that is not finite reaches no shard, and ends the job") {
  for (const bool in_loss : {true, false}) {
    SimulatedJob rig("linear", longer_job_records,
                     longer_job({"cluster.workers = 1", "checkpoint.every_steps = 10"}));
    int minibatches = 0;
    const Spies spies{
        .trained = [&](const WeightsView&, const GradientsView& gradient, double& loss) {
          if (++minibatches != 51) return;
          if (in_loss) loss = std::nan("");
          if (!in_loss) gradient.dense[0] = std::numeric_limits<float>::infinity();
        }};
    int64_t last_pushed = 0;
    rig.world.engine_factories = [&](NodeId) { return spied_factories(rig.plan, spies); };
    rig.world.tap = [&](NodeId, NodeId, Message& message) {
      last_pushed = std::max(last_pushed, message.header.push().step());
      return true;
    };
    CHECK(contains(rig.failure().message, in_loss ? "worker 0: the loss is NaN at version 25"
                                                  : "worker 0: the gradient is not finite"));
    CHECK(last_pushed == 24);
    CHECK(last_checkpoint(rig.files) == "/run/checkpoints/version-20");
  }
}

TEST_CASE("a first interrupt stops with a checkpoint, and a second at once") {
  SimulatedJob once("linear", longer_job_records, longer_job());
  at_step(once, 10, [&](NodeId) { once.world.interrupt(SIGTERM); });
  const Outcome stopped = once.world.run().value_or(Outcome());
  CHECK(stopped.status == Outcome::Status::stopped);
  CHECK(stopped.signal == SIGTERM);
  CHECK(checkpoint_versions(once.files, "/run/checkpoints") == std::vector{stopped.model_version});

  SimulatedJob twice("linear", longer_job_records, longer_job());
  at_step(twice, 10, [&](NodeId) {
    twice.world.interrupt(SIGINT);
    twice.world.at(twice.world.now() + Seconds(0.03), [&] { twice.world.interrupt(SIGINT); });
  });
  CHECK(twice.world.run().value_or(Outcome()).status == Outcome::Status::stopped);
  CHECK(checkpoint_versions(twice.files, "/run/checkpoints").empty());
}

TEST_CASE("a signal that a wrapper delivers twice, or a repeated SIGTERM, does not hurry a stop") {
  for (const int signal : {SIGINT, SIGTERM}) {
    SimulatedJob rig("linear", longer_job_records, longer_job());
    at_step(rig, 10, [&](NodeId) {
      rig.world.interrupt(signal);
      rig.world.at(rig.world.now() + Seconds(signal == SIGINT ? 0.001 : 0.03),
                   [&] { rig.world.interrupt(signal); });
    });
    const Outcome stopped = rig.world.run().value_or(Outcome());
    CHECK(checkpoint_versions(rig.files, "/run/checkpoints") == std::vector{stopped.model_version});
  }
}

TEST_CASE("a disk that stays full fails the job, and one that clears does not") {
  SimulatedJob full("linear", longer_job_records, longer_job({"checkpoint.every_steps = 20"}));
  at_step(full, 35, [&](NodeId) { full.world.fill_disk(Seconds(500)); });
  CHECK(full.failure().code == "checkpoint_failed");
  CHECK(last_checkpoint(full.files) == "/run/checkpoints/version-20");

  SimulatedJob cleared("linear", longer_job_records, longer_job());
  at_step(cleared, 98, [&](NodeId) { cleared.world.fill_disk(Seconds(0.8)); });
  cleared.finish();
  CHECK(cleared.difference_from_serial() == "");
}

}  // namespace edl::sim
