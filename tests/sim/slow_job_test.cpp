// Work that is slow for every worker must not be passed from one supposed straggler to the next.
#include "tests/sim/simulated_job.h"

namespace edl::sim {
namespace {

/// A network so steady that the workers never fall out of step by luck.
const NetworkConditions quick_network{.latency = Seconds(0.0001), .work = Seconds(0.001)};

std::vector<std::string> job_in(const std::string& mode, int workers) {
  return {"train.mode = '" + mode + "'", "train.minibatch_size = 2",
          "data.validation = 'synthetic:20'", "cluster.workers = " + std::to_string(workers)};
}

/// Finishes the job, with `change` made when the first message for which `cue` holds is sent.
/// Returns the time from then to the end.
Seconds time_after(SimulatedJob& rig, const std::function<bool(const wire::Envelope&)>& cue,
                   const std::function<void()>& change) {
  std::optional<Instant> changed;
  rig.world.tap = [&](NodeId, NodeId, Message& message) {
    if (changed || !cue(message.header)) return true;
    changed = rig.world.now();
    change();
    return true;
  };
  const Outcome outcome = rig.finish();
  CHECK(outcome.restarts.worker == 0);
  CHECK(outcome.records_trained == rig.plan.train.records);
  REQUIRE(changed.has_value());
  return rig.world.now() - changed.value_or(Instant{});
}

bool is_tenth_step(const wire::Envelope& header) { return header.push().step() == 10; }

}  // namespace

TEST_CASE("an evaluation ends although its minibatches take far longer than those of training") {
  for (const int workers : {2, 3, 8}) {
    for (const double extra : {0.3, 1.0, 4.0}) {
      CAPTURE(workers);
      CAPTURE(extra);
      SimulatedJob rig("linear", 40, job_in("sync", workers), quick_network);
      const Seconds time = time_after(
          rig, [](const wire::Envelope& header) { return header.assignment().has_scoring(); },
          [&] { rig.world.slow_down_workers(Seconds(extra)); });
      // A lone worker would load and score 10 minibatches.
      CHECK(time.count() < 1.25 * 20 * extra);
    }
  }
}

TEST_CASE("training goes on when every worker slows down at once") {
  for (const std::string mode : {"sync", "async"}) {
    for (const int workers : {2, 3, 8}) {
      CAPTURE(mode);
      CAPTURE(workers);
      SimulatedJob rig("linear", 80, job_in(mode, workers), quick_network);
      time_after(rig, is_tenth_step, [&] { rig.world.slow_down_workers(Seconds(1)); });
      if (mode == "sync") CHECK(rig.difference_from_serial() == "");
    }
  }
}

TEST_CASE("training goes on when the links to the servers slow down") {
  for (const std::string mode : {"sync", "async"}) {
    for (const int workers : {2, 3, 8}) {
      CAPTURE(mode);
      CAPTURE(workers);
      SimulatedJob rig("linear", 80, job_in(mode, workers), quick_network);
      time_after(rig, is_tenth_step,
                 [&] { rig.world.delay_tensors(Seconds(1.5), World::longest_job); });
      if (mode == "sync") CHECK(rig.difference_from_serial() == "");
    }
  }
}

TEST_CASE("a slow job with many evaluations takes as long as its minibatches, and is no hang") {
  std::vector<std::string> job = job_in("async", 1);
  job.emplace_back("evaluation.every_steps = 1");
  SimulatedJob rig("linear", 80, job, quick_network);
  const Seconds time =
      time_after(rig, is_tenth_step, [&] { rig.world.slow_down_workers(Seconds(1)); });
  // 30 steps are left, each with one minibatch to train and ten to score, at 2 s a minibatch.
  CHECK(time.count() == doctest::Approx(30 * 11 * 2).epsilon(0.05));
  CHECK(time > World::longest_job);
}

TEST_CASE("after a slow spell a frozen worker's work is reassigned as quickly as before") {
  SimulatedJob rig("linear", 8000, job_in("sync", 2), quick_network);
  Instant frozen{};
  Instant went_on{};
  rig.world.at(Seconds(0.5), [&] { rig.world.delay_tensors(Seconds(3), Seconds(20)); });
  rig.world.tap = [&](NodeId from, NodeId, Message& message) {
    const int64_t step = message.header.push().step();
    if (step == 1900 && frozen == Instant{}) {
      frozen = rig.world.now();
      rig.world.freeze(from, Seconds(90));
    }
    if (step == 1910) went_on = rig.world.now();
    return true;
  };
  rig.finish();
  CHECK(frozen > Seconds(20));
  CHECK(went_on - frozen < Seconds(0.5));
}

TEST_CASE("however long a checkpoint takes, the next one is due within ten minutes") {
  SimulatedJob rig("linear", 200, {"train.minibatch_size = 2", "cluster.workers = 1"},
                   quick_network);
  std::map<uint64_t, Instant> began;  // By the serial of the snapshot, which takes 30 s to arrive.
  rig.world.tap = [&](NodeId, NodeId, Message& message) {
    const wire::Envelope& header = message.header;
    const Instant now = rig.world.now();
    if (header.has_pull()) rig.world.slow_down_workers(Seconds(6));
    if (header.has_take_snapshot()) began.try_emplace(header.take_snapshot().serial(), now);
    return !header.has_snapshot() || now > began.at(header.snapshot().serial()) + Seconds(30);
  };
  rig.finish();
  CHECK(began.at(2) - began.at(1) > Seconds(600));
  CHECK(began.at(2) - began.at(1) < Seconds(800));
}

}  // namespace edl::sim
