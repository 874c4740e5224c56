#include <map>
#include <set>

#include "tests/sim/simulated_job.h"
#include "tests/sim/spies.h"

namespace edl::sim {

TEST_CASE("14 unshuffled records train as 0-3 with 4-7, and then 8-11 with 12-13") {
  SimulatedJob rig("linear", 14,
                   {"train.minibatch_size = 4", "data.shuffle = false", "cluster.workers = 1"});
  Minibatch all;
  open_dataset(rig.plan.train, rig.plan.features, rig.plan.job.data, {.minibatch_size = 14})
      ->load(0, 0, all);

  std::vector<int64_t> loaded;
  const Spies spies{.loaded = [&](int64_t, int64_t, const Minibatch& minibatch) {
    loaded.clear();
    for (const float label : minibatch.labels) {
      loaded.push_back(std::ranges::find(all.labels, label) - all.labels.begin());
    }
  }};
  std::map<std::pair<int64_t, int64_t>, std::vector<int64_t>> slots;
  rig.world.engine_factories = [&](NodeId) { return spied_factories(rig.plan, spies); };
  rig.world.tap = [&](NodeId, NodeId, Message& message) {
    const wire::Push& push = message.header.push();
    if (message.header.has_push()) slots.try_emplace({push.step(), push.slot()}, loaded);
    return true;
  };

  CHECK(rig.finish().model_version == 2);
  CHECK(slots == decltype(slots){{{0, 0}, {0, 1, 2, 3}},
                                 {{0, 1}, {4, 5, 6, 7}},
                                 {{1, 0}, {8, 9, 10, 11}},
                                 {{1, 1}, {12, 13}}});
}

TEST_CASE("the master takes no part in a step") {
  SimulatedJob rig("linear", 8000, {"train.minibatch_size = 4"},
                   {.latency = Seconds(0.00001), .work = Seconds(0.0001)});
  int assignments = 0;
  rig.world.tap = [&](NodeId, NodeId, Message& message) {
    assignments += message.header.has_assignment() ? 1 : 0;
    return true;
  };
  CHECK(rig.finish().model_version == 1000);
  CHECK(assignments < 50);
}

TEST_CASE("workers beyond the slots of a step are spares") {
  SimulatedJob rig("linear", 400, {"train.minibatch_size = 4", "cluster.workers = 5"});
  std::set<NodeId> leaseholders;
  std::set<NodeId> pushers;
  rig.world.tap = [&](NodeId from, NodeId to, Message& message) {
    if (message.header.assignment().has_steps()) leaseholders.insert(to);
    if (message.header.has_push()) pushers.insert(from);
    return true;
  };
  rig.finish();
  CHECK(pushers.size() == 2);
  CHECK(leaseholders == pushers);
}

TEST_CASE("a worker that dies between two shards leaves one ahead, which serves its last version") {
  SimulatedJob rig("deepfm_functional_api", 80,
                   {"model.params = 'input_dim=40;embedding_dim=3;input_length=4;fc_unit=5'",
                    "train.minibatch_size = 4", "cluster.servers = 2"},
                   {.sizes = {.block_floats = 16}});
  std::optional<NodeId> victim;
  bool served_previous = false;
  rig.world.tap = [&](NodeId from, NodeId to, Message& message) {
    const wire::Envelope& header = message.header;
    if (header.has_pulled() && header.pulled().shard_version() == 4 &&
        header.pulled().slot_filled()) {
      served_previous = true;
    }
    if (!header.has_push() || header.push().step() != 3 || header.push().slot() != 1) return true;
    if (!victim) {
      victim = from;
      rig.world.at(rig.world.now() + Seconds(0.08), [&rig, from] { rig.world.kill(from); });
    }
    return from != victim || rig.is(to, wire::SERVER, 0);
  };

  const Outcome outcome = rig.finish();
  CHECK(served_previous);
  CHECK(outcome.restarts.worker == 1);
  CHECK(outcome.steps_replayed == 0);
  CHECK(rig.difference_from_serial() == "");
}

TEST_CASE("a shard without a block of the weights still takes every step") {
  SimulatedJob rig("linear", 64, {"train.minibatch_size = 4", "cluster.servers = 3"});
  CHECK(rig.finish().model_version == 8);
  CHECK(rig.difference_from_serial() == "");
}

TEST_CASE("skipped records renumber nothing: their slot weighs less, and is pushed even if empty") {
  SimulatedJob rig("linear", 24, {"train.minibatch_size = 4", "cluster.servers = 2"});
  const std::map<int64_t, std::vector<int64_t>> skipped = {{1, {3}}, {2, {0, 1, 2, 3}}};
  const Spies spies{.loaded = [&](int64_t, int64_t index, Minibatch& minibatch) {
    if (!skipped.contains(index)) return;
    minibatch.skipped = skipped.at(index);
    minibatch.records -= std::ssize(minibatch.skipped);
    minibatch.labels.resize(minibatch.records);
    std::vector<float>& numbers = minibatch.dense.at(0).values;
    numbers.resize(numbers.size() / 4 * minibatch.records);
  }};
  std::vector<double> weights(6, -1);
  rig.world.engine_factories = [&](NodeId) { return spied_factories(rig.plan, spies); };
  rig.world.tap = [&](NodeId, NodeId, Message& message) {
    const wire::Push& push = message.header.push();
    if (message.header.has_push()) weights.at((2 * push.step()) + push.slot()) = push.weight();
    return true;
  };
  CHECK(rig.finish().records_trained == 19);
  CHECK(weights == std::vector<double>{4, 3, 0, 4, 4, 4});
}

TEST_CASE("a lone worker fills every slot of a step, even with no room on the shards") {
  SimulatedJob rig("normed", 70,
                   {"train.minibatch_size = 2", "train.grads_to_wait = 7", "cluster.workers = 1"},
                   {.sizes = {.waiting_bytes = 0}});
  CHECK(rig.finish().model_version == 5);
  CHECK(rig.difference_from_serial() == "");
}

TEST_CASE("a thousand workers and 32 servers train the serial bits") {
  SimulatedJob rig("linear", 4000,
                   {"train.minibatch_size = 2", "train.grads_to_wait = 1000",
                    "cluster.workers = 1000", "cluster.servers = 32"});
  std::set<NodeId> pushers;
  rig.world.tap = [&](NodeId from, NodeId, Message& message) {
    if (message.header.has_push()) pushers.insert(from);
    return true;
  };
  CHECK(rig.finish().records_trained == 4000);
  CHECK(pushers.size() == 1000);
  CHECK(rig.difference_from_serial() == "");
}

}  // namespace edl::sim
