// A lost master is replaced while the servers and the workers live on.
#include <csignal>

#include <nlohmann/json.hpp>

#include "core/checkpoint/catalog.h"
#include "tests/sim/simulated_job.h"

namespace edl::sim {
namespace {

/// Its rate is so high that the score soon stops improving, and patience ends the job.
const std::vector<std::string> impatient_job = {
    "model.params = 'input_dim=40;embedding_dim=3;input_length=4;fc_unit=5'",
    "data.validation = 'synthetic:9'",
    "train.minibatch_size = 4",
    "train.epochs = 50",
    "optimizer = { name = 'adam', learning_rate = 0.1 }",
    "evaluation = { every_steps = 2, patience = 2, monitor = 'loss' }",
    "checkpoint = { every_steps = 3, keep = 1 }",
    "cluster.servers = 2",
    "cluster.workers = 2"};

/// The events that follow from the job alone, without their times and sizes.
std::vector<nlohmann::json> lasting_events(const std::vector<std::string>& lines) {
  std::vector<nlohmann::json> events;
  for (const std::string& line : lines) {
    nlohmann::json& event = events.emplace_back(nlohmann::json::parse(line));
    for (const char* key : {"time", "seconds"}) event.erase(key);
  }
  std::ranges::sort(events);
  return events;
}

std::vector<nlohmann::json> lasting_events(FileSystem& files) {
  std::vector<std::string> lines;
  for (const char* kind :
       {"start", "epoch", "evaluation", "breakdown", "checkpoint", "early_stop", "finish"}) {
    for (const std::string& line : standing_events(files, kind)) lines.push_back(line);
  }
  return lasting_events(lines);
}

}  // namespace

TEST_CASE("a fault is logged once, even if the master dies just after it") {
  SimulatedJob calm("deepfm_functional_api", 24, impatient_job);
  calm.finish();
  for (int milliseconds = 0; milliseconds < 120; milliseconds += 4) {
    CAPTURE(milliseconds);
    SimulatedJob rig("deepfm_functional_api", 24, impatient_job);
    const auto middle = calm.world.now() / 2;
    rig.world.at(middle, [&] { rig.world.kill(rig.node(wire::WORKER, 0)); });
    rig.world.at(middle + Seconds(milliseconds / 1000.0),
                 [&] { rig.world.kill(rig.node(wire::MASTER, 0)); });
    rig.finish();
    CHECK(standing_events(rig.files, "fault").size() == 2);
  }
}

TEST_CASE("evaluations, patience, events and checkpoints are the same whenever the master dies") {
  constexpr int moments = 50;
  SimulatedJob calm("deepfm_functional_api", 24, impatient_job);
  const Outcome expected = calm.finish();
  REQUIRE(expected.stopped_early);
  for (int moment = 1; moment < moments; ++moment) {
    CAPTURE(moment);
    SimulatedJob rig("deepfm_functional_api", 24, impatient_job);
    rig.world.at(calm.world.now() * (moment + 5) / (moments + 5),
                 [&] { rig.world.kill(rig.node(wire::MASTER, 0)); });
    const Outcome outcome = rig.finish();
    CHECK(outcome.restarts.master == 1);
    CHECK(outcome.steps_replayed == 0);
    CHECK(outcome.best_version == expected.best_version);
    CHECK(lasting_events(rig.files) == lasting_events(calm.files));
    CHECK(lasting_events(rig.world.transcript.events) ==
          lasting_events(calm.world.transcript.events));
    CHECK(checkpoint_versions(rig.files, "/run/checkpoints") ==
          checkpoint_versions(calm.files, "/run/checkpoints"));
  }
}

TEST_CASE("a master whose reports are lost does nothing that its successor would not know of") {
  SimulatedJob calm("deepfm_functional_api", 24, impatient_job);
  calm.finish();
  for (int tenth = 2; tenth < 10; ++tenth) {
    CAPTURE(tenth);
    SimulatedJob rig("deepfm_functional_api", 24, impatient_job);
    rig.world.at(calm.world.now() * tenth / 10,
                 [&] { rig.world.cut(rig.node(wire::MASTER, 0), supervisor_node, Seconds(100)); });
    CHECK(rig.finish().restarts.master == 1);
    CHECK(lasting_events(rig.files) == lasting_events(calm.files));
    CHECK(lasting_events(rig.world.transcript.events) ==
          lasting_events(calm.world.transcript.events));
  }
}

TEST_CASE("a worker that never hears of the new master cannot take a step past its stop") {
  SimulatedJob rig("linear", 400,
                   {"train.minibatch_size = 2", "train.grads_to_wait = 1", "cluster.workers = 1",
                    "train.minibatches_per_task = 200"});
  rig.after([](const wire::Envelope& sent) { return sent.push().step() == 10; },
            [&] {
              rig.world.cut(supervisor_node, rig.node(wire::WORKER, 0), Seconds(100));
              rig.world.kill(rig.node(wire::MASTER, 0));
              rig.world.freeze(rig.node(wire::SERVER, 0), Seconds(0.1));
            });
  int64_t last_pushed = 0;
  rig.after(
      [&](const wire::Envelope& sent) {
        last_pushed = std::max(last_pushed, sent.push().step());
        return rig.world.now() > Seconds(3);
      },
      [&] { rig.world.interrupt(SIGINT); });
  const Outcome outcome = rig.world.run().value_or(Outcome());
  CHECK(outcome.status == Outcome::Status::stopped);
  CHECK(last_pushed <= outcome.model_version);
  CHECK(outcome.model_version < 15);
}

TEST_CASE("a worker pushes nothing for a new master until that has leased it work") {
  // The worker hears of the new master while it reads a minibatch, or while it computes one.
  for (const double delay : {0.1, 0.4}) {
    SimulatedJob rig("linear", 40,
                     {"train.minibatch_size = 2", "train.grads_to_wait = 1", "cluster.workers = 1",
                      "train.minibatches_per_task = 200"});
    std::optional<NodeId> lost;
    Instant leases_from{};
    rig.world.tap = [&](NodeId, NodeId, Message& message) {
      const wire::Envelope& sent = message.header;
      if (rig.world.now() >= leases_from) return true;
      if (sent.has_push()) CHECK(NodeId{sent.push().master()} == lost);
      return !sent.has_assignment();
    };
    rig.after([](const wire::Envelope& sent) { return sent.push().step() == 5; },
              [&] { rig.world.slow_down_workers(Seconds(0.3)); });
    rig.after([](const wire::Envelope& sent) { return sent.push().step() == 7; },
              [&] {
                lost = rig.node(wire::MASTER, 0);
                leases_from = rig.world.now() + Seconds(2);
                rig.world.at(rig.world.now() + Seconds(delay), [&] { rig.world.kill(*lost); });
              });
    CHECK(rig.finish().restarts.master == 1);
  }
}

TEST_CASE("a new master that must stop first completes the step that only one shard has") {
  SimulatedJob rig("linear", 400, {"train.minibatch_size = 2", "cluster.servers = 2"});
  bool is_held = true;
  rig.world.tap = [&](NodeId, NodeId to, Message& message) {
    return !is_held || message.header.push().step() != 10 || !rig.is(to, wire::SERVER, 1);
  };
  rig.after([](const wire::Envelope& sent) { return sent.shard_status().version() == 11; },
            [&] {
              rig.world.kill(rig.node(wire::MASTER, 0));
              rig.world.interrupt(SIGINT);
              rig.world.at(rig.world.now() + Seconds(1), [&] { is_held = false; });
            });
  const Outcome outcome = rig.world.run().value_or(Outcome());
  CHECK(outcome.status == Outcome::Status::stopped);
  CHECK(outcome.model_version == 11);
}

TEST_CASE("checkpoints come by time although no master lives for a whole interval") {
  SimulatedJob rig("linear", 2000, {"train.minibatch_size = 2"});
  for (int kill = 1; kill <= 100; ++kill) {
    rig.world.at(kill * Seconds(2), [&] {
      for (const NodeId master : rig.world.live(wire::MASTER)) rig.world.kill(master);
    });
  }
  CHECK(rig.finish().restarts.master > 3);
  CHECK(standing_events(rig.files, "checkpoint").size() >= 2);
}

}  // namespace edl::sim
