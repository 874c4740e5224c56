// Rules for workers that random faults seldom exercise, or whose breach changes no weights.
#include <map>

#include "tests/sim/simulated_job.h"
#include "tests/sim/spies.h"

namespace edl::sim {
namespace {

void scale_workers(SimulatedJob& rig, int workers) {
  wire::Control control;
  control.set_workers(workers);
  rig.world.at({}, [&rig, control] { rig.world.control(control); });
}

}  // namespace

TEST_CASE("a worker that is told that its step is past goes on to the present one") {
  SimulatedJob rig("linear", 4000, {"train.minibatch_size = 2", "cluster.workers = 1"},
                   {.latency = Seconds(0.00001), .work = Seconds(0.0002)});
  int past = 0;
  rig.world.tap = [&](NodeId, NodeId, Message& message) {
    if (message.header.push().step() == 600) scale_workers(rig, 2);
    past += message.header.pulled().result() == wire::Pulled::PAST ? 1 : 0;
    REQUIRE(past < 100);
    return true;
  };
  rig.finish();
  CHECK(past > 0);
}

TEST_CASE("a worker does not wait for room for one slot when it has been handed the slot before") {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    SimulatedJob rig("linear", 40, {"train.minibatch_size = 2"},
                     {.latency = Seconds(0.00001), .sizes = {.waiting_bytes = 0}}, seed);
    int64_t loaded = 0;
    const Spies spies{.loaded = [&](int64_t, int64_t index, const Minibatch&) { loaded = index; },
                      .trained =
                          [&](const WeightsView&, const GradientsView&, double&) {
                            if (loaded == 10 || loaded == 11) scale_workers(rig, 1);
                          }};
    rig.world.engine_factories = [&](NodeId node) {
      return rig.is(node, wire::WORKER, 0) ? spied_factories(rig.plan, spies)
                                           : EngineFactories::of(rig.plan);
    };
    rig.world.tap = [&](NodeId from, NodeId, Message& message) {
      return message.header.push().step() != 5 || !rig.is(from, wire::WORKER, 1);
    };
    CHECK(rig.finish().restarts.worker == 0);
  }
}

TEST_CASE("a worker that waits for another does not count as busy") {
  SimulatedJob rig("linear", 16, {"train.minibatch_size = 2"});
  double longest = 0;
  rig.world.tap = [&](NodeId from, NodeId, Message& message) {
    if (!message.header.has_worker_status()) return true;
    wire::WorkerStatus& status = *message.header.mutable_worker_status();
    if (rig.is(from, wire::WORKER, 0)) {
      longest = std::max(longest, status.busy_seconds());
    } else {
      rig.world.slow_down(from, Seconds(1));
      status.set_busy_seconds(0);  // Else it would lose its slots as a straggler.
    }
    return true;
  };
  rig.finish();
  CHECK(rig.world.now() > Seconds(3));
  CHECK(longest < 0.2);
}

TEST_CASE("an async gradient's version on each shard is the one that was pulled from that shard") {
  SimulatedJob rig("linear", 400,
                   {"train.mode = 'async'", "train.minibatch_size = 4", "cluster.workers = 4",
                    "cluster.servers = 2"},
                   {.latency = Seconds(0.005)});
  std::map<NodeId, std::map<NodeId, int64_t>> pulled;  // By worker and server.
  bool shards_differed = false;
  rig.world.tap = [&](NodeId from, NodeId to, Message& message) {
    const wire::Envelope& header = message.header;
    if (header.has_pulled()) pulled[to][from] = header.pulled().shard_version();
    if (!header.has_push()) return true;
    CHECK(header.push().gradient_version() == pulled[from].at(to));
    shards_differed |= pulled[from].begin()->second != pulled[from].at(to);
    return true;
  };
  rig.finish();
  CHECK(shards_differed);
}

TEST_CASE("after a rejection a worker pulls, although its own copy had steps left") {
  SimulatedJob rig("linear", 32,
                   {"train.mode = 'async'", "train.minibatch_size = 4", "cluster.workers = 1",
                    "train.get_model_steps = 100", "train.max_staleness = 1"});
  std::string requests;
  rig.world.tap = [&](NodeId, NodeId, Message& message) {
    if (message.header.has_pull()) requests += "pull ";
    if (!message.header.has_push()) return true;
    requests += std::to_string(message.header.push().step());
    if (requests == "pull 0123") message.header.mutable_push()->set_gradient_version(0);
    return true;
  };
  rig.finish();
  CHECK(requests == "pull 0123pull 34567");
}

TEST_CASE("a replacement that is retired before its start has been carried out is still killed") {
  const Plan plan = plan_of("linear", 8, {"cluster.workers = 2", "cluster.max_restarts = 1"});
  test::MemoryFileSystem files;
  files.make_folders(plan.checkpoints_folder());
  Transcript transcript;
  Supervisor supervisor(plan, files, transcript, {});
  supervisor.start({});
  for (LongWork& work : supervisor.take_effects().work) {
    work.perform();
    supervisor.finish({}, std::move(work));
  }
  const std::vector<wire::Launch> first = supervisor.take_effects().starts;

  supervisor.process_ended({}, node_of(first.back().self()), {});
  supervisor.process_ended({}, node_of(first.at(1).self()), {});  // The server.
  const NodeId replacement = node_of(supervisor.take_effects().starts.at(0).self());
  supervisor.tick({});
  CHECK(std::ranges::count(supervisor.take_effects().kills, replacement) == 1);
}

}  // namespace edl::sim
