#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include <doctest/doctest.h>

#include "tests/sim/jobs.h"
#include "tests/sim/reference.h"
#include "tests/sim/world.h"
#include "tests/support/mistake.h"

namespace edl::sim {

using test::contains;

/// One simulated job without random faults, for a test to disturb in one particular way.
struct SimulatedJob {
  SimulatedJob(const std::string& model, int64_t records, const std::vector<std::string>& settings,
               const NetworkConditions& conditions = {}, uint64_t seed = 0)
      : plan(plan_of(model, records, settings)), world(plan, files, conditions, seed) {}

  Outcome finish() {
    const Outcome outcome = world.run().value_or(Outcome());
    REQUIRE_MESSAGE(outcome.status == Outcome::Status::finished,
                    outcome.error.value_or(Diagnostic()).message);
    return outcome;
  }

  /// Runs the job, and returns the error that ends the job.
  Diagnostic failure() {
    const Outcome outcome = world.run().value_or(Outcome());
    REQUIRE(outcome.status == Outcome::Status::failed);
    return outcome.error.value_or(Diagnostic());
  }

  [[nodiscard]] std::string difference_from_serial() {
    return difference(plan, train_serially(plan), files, last_checkpoint(files));
  }

  [[nodiscard]] bool is(NodeId node, wire::Kind kind, int index) const {
    return world.peer(node).kind() == kind && world.peer(node).index() == index;
  }

  [[nodiscard]] NodeId node(wire::Kind kind, int index) const {
    const std::vector<NodeId> nodes = world.live(kind);
    const auto found =
        std::ranges::find_if(nodes, [&](NodeId one) { return is(one, kind, index); });
    REQUIRE(found != nodes.end());
    return *found;
  }

  /// Calls `action` once, right after the first message is sent for which `condition` holds.
  void after(const std::function<bool(const wire::Envelope&)>& condition,
             std::function<void()> action) {
    world.tap = [this, earlier = world.tap, condition, action](NodeId from, NodeId to,
                                                               Message& message) mutable {
      if (action && condition(message.header)) world.at({}, std::exchange(action, {}));
      return !earlier || earlier(from, to, message);
    };
  }

  Plan plan;
  test::MemoryFileSystem files;
  World world;
};

}  // namespace edl::sim
