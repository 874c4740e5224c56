// Each shard has a replica, which takes its server's place.
#include <utility>

#include <nlohmann/json.hpp>

#include "core/checkpoint/catalog.h"
#include "tests/sim/simulated_job.h"

namespace edl::sim {
namespace {

/// 100 steps of a model with tables.
SimulatedJob replicated_job(std::vector<std::string> settings = {},
                            const NetworkConditions& conditions = {}) {
  settings.insert(settings.end(),
                  {"model.params = 'input_dim=4000;embedding_dim=3;input_length=4;fc_unit=5'",
                   "train.minibatch_size = 2", "optimizer.name = 'adam'", "cluster.workers = 2",
                   "cluster.worker_timeout_seconds = 2"});
  if (conditions.hosts.empty()) settings.emplace_back("cluster.replicas = 1");
  return {"deepfm_functional_api", 400, settings, conditions};
}

void when_protected_at(SimulatedJob& rig, int64_t step, std::function<void()> action) {
  rig.after(
      [&rig, step](const wire::Envelope& sent) {
        return sent.push().step() >= step && rig.world.is_protected();
      },
      std::move(action));
}

void kill_first(SimulatedJob& rig, wire::Kind kind) { rig.world.kill(rig.node(kind, 0)); }

void check_no_step_lost(SimulatedJob& rig, int64_t lost_copies) {
  const Outcome outcome = rig.finish();
  CHECK(outcome.restarts.server == lost_copies);
  CHECK(outcome.steps_replayed == 0);
  CHECK(standing_events(rig.files, "start").size() == 1);
  CHECK(rig.difference_from_serial() == "");
}

}  // namespace

TEST_CASE("a lost server or replica costs no step, and no worker waits for a retry") {
  SimulatedJob rig = replicated_job({"cluster.servers = 2"}, {.work = Seconds(0.002)});
  when_protected_at(rig, 20, [&] { kill_first(rig, wire::SERVER); });
  when_protected_at(rig, 50, [&] { kill_first(rig, wire::REPLICA); });
  when_protected_at(rig, 80, [&] { kill_first(rig, wire::SERVER); });
  std::optional<Instant> pushed_at;
  Seconds longest_stall{};
  rig.after(
      [&](const wire::Envelope& sent) {
        if (!sent.has_pushed()) return false;
        longest_stall =
            std::max(longest_stall, rig.world.now() - pushed_at.value_or(rig.world.now()));
        pushed_at = rig.world.now();
        return false;
      },
      [] {});
  check_no_step_lost(rig, 3);
  CHECK(longest_stall < Seconds(0.05));
}

TEST_CASE("a server that wakes after its replica took over accepts nothing") {
  SimulatedJob rig = replicated_job();
  std::optional<NodeId> sleeper;
  when_protected_at(rig, 10, [&] {
    sleeper = rig.node(wire::SERVER, 0);
    rig.world.freeze(*sleeper, Seconds(2.5));
  });
  int answers = 0;
  int accepted = 0;
  rig.after(
      [&](const wire::Envelope& sent) {
        if (NodeId{sent.sender()} != sleeper) return false;
        ++answers;
        accepted += sent.has_pushed() && sent.pushed().result() == wire::Pushed::ACCEPTED ? 1 : 0;
        return false;
      },
      [] {});
  check_no_step_lost(rig, 1);
  CHECK(answers > 0);
  CHECK(accepted == 0);
}

TEST_CASE("an evaluation outlasts the answer of a replaced server that lacks the last step") {
  SimulatedJob rig = replicated_job({"data.validation = 'synthetic:20'"});
  bool is_scoring = false;
  bool has_answered = false;
  rig.world.tap = [&](NodeId, NodeId, Message& message) {
    is_scoring |= message.header.pull().rule() == wire::Pull::FIXED;
    if (!is_scoring || !message.header.has_pulled() || std::exchange(has_answered, true))
      return true;
    wire::Pulled& pulled = *message.header.mutable_pulled();
    pulled.set_result(wire::Pulled::UNAVAILABLE);
    pulled.set_shard_version(pulled.shard_version() - 1);
    message.frames.clear();
    return true;
  };
  check_no_step_lost(rig, 0);
  CHECK(has_answered);
}

TEST_CASE("a replica that is frozen, or cut off from its server alone, is replaced") {
  for (const bool freezes : {true, false}) {
    SimulatedJob rig = replicated_job();
    when_protected_at(rig, 10, [&] {
      const NodeId replica = rig.node(wire::REPLICA, 0);
      if (freezes) rig.world.freeze(replica, World::longest_job * 2);
      rig.world.cut(replica, rig.node(wire::SERVER, 0), World::longest_job * 2);
    });
    check_no_step_lost(rig, 1);
    CHECK(rig.world.transcript.warnings.size() == 1);
  }
}

TEST_CASE("a server that only the master still reaches is replaced") {
  SimulatedJob rig = replicated_job();
  when_protected_at(rig, 10, [&] {
    for (const NodeId other : {supervisor_node, rig.node(wire::REPLICA, 0)}) {
      rig.world.cut(rig.node(wire::SERVER, 0), other, World::longest_job * 2);
      rig.world.cut(other, rig.node(wire::SERVER, 0), World::longest_job * 2);
    }
  });
  check_no_step_lost(rig, 1);
}

TEST_CASE("a server that is cut off from its replica and its workers gives way to the replica") {
  SimulatedJob rig = replicated_job();
  when_protected_at(rig, 10, [&] {
    for (const wire::Kind kind : {wire::REPLICA, wire::WORKER}) {
      for (const NodeId other : rig.world.live(kind))
        rig.world.cut(other, rig.node(wire::SERVER, 0), World::longest_job * 2);
    }
  });
  check_no_step_lost(rig, 1);
  CHECK(rig.world.transcript.warnings.at(0).message.starts_with("server 0 stopped answering"));
}

TEST_CASE("only a worker away from the replica's host can have the server blamed for a cut") {
  for (const bool is_beside_replica : {true, false}) {
    SimulatedJob rig = replicated_job({}, {.hosts = {"node1", "node2"}});
    std::optional<NodeId> server;
    rig.world.tap = [&](NodeId from, NodeId, Message& message) {
      const wire::Peer& sender = rig.world.peer(from);
      if (server && message.header.has_heartbeat() && sender.kind() == wire::WORKER &&
          (sender.host() != rig.world.peer(*server).host()) == is_beside_replica) {
        message.header.mutable_heartbeat()->add_silent_servers(static_cast<uint64_t>(*server));
      }
      return true;
    };
    when_protected_at(rig, 10, [&] {
      server = rig.node(wire::SERVER, 0);
      rig.world.cut(rig.node(wire::REPLICA, 0), *server, World::longest_job * 2);
    });
    check_no_step_lost(rig, 1);
    CHECK(rig.world.transcript.warnings.at(0).message.starts_with(is_beside_replica ? "replica 0"
                                                                                    : "server 0"));
  }
}

TEST_CASE(
    "losing both copies, or a server whose replica is not filled, goes back to a checkpoint") {
  for (const bool at_once : {true, false}) {
    SimulatedJob rig = replicated_job({"checkpoint.every_steps = 20"});
    when_protected_at(rig, 50, [&] {
      kill_first(rig, wire::REPLICA);
      if (at_once) kill_first(rig, wire::SERVER);
    });
    rig.after(
        [&](const wire::Envelope& sent) {
          return sent.forward().state().version() > 40 && !at_once;
        },
        [&] { kill_first(rig, wire::SERVER); });
    CHECK(rig.finish().steps_replayed > 0);
    CHECK(rig.difference_from_serial() == "");
  }
}

TEST_CASE("training goes on while a replica is filled, at a pace that bounds the backlog") {
  SimulatedJob rig = replicated_job({}, {.sizes = {.replica_in_flight_bytes = 1000}});
  int64_t last_step = 0;
  bool loses_rows = false;
  rig.world.tap = [&](NodeId, NodeId, Message& message) {
    last_step = std::max(last_step, message.header.push().step());
    return !loses_rows || !message.header.forward().has_rows();
  };
  when_protected_at(rig, 40, [&] {
    kill_first(rig, wire::REPLICA);
    loses_rows = true;
    rig.world.at(rig.world.now() + Seconds(2), [&] {
      CHECK(rig.world.status().unprotected_size() == 1);
      CHECK(last_step > 45);
      CHECK(last_step < 60);
      loses_rows = false;
    });
  });
  when_protected_at(rig, 70, [&] { kill_first(rig, wire::SERVER); });
  check_no_step_lost(rig, 2);
}

TEST_CASE(
    "a replica counts as filled only once no shard can need an older version than its first") {
  SimulatedJob rig = replicated_job({"cluster.servers = 2"});
  // Shard 1 gets no push for step 10, so shard 0 waits at version 11 while its replica is replaced.
  bool is_held = true;
  rig.world.tap = [&](NodeId, NodeId to, Message& message) {
    return !is_held || message.header.push().step() != 10 || !rig.is(to, wire::SERVER, 1);
  };
  rig.after([](const wire::Envelope& sent) { return sent.shard_status().version() == 11; },
            [&] {
              kill_first(rig, wire::REPLICA);
              rig.world.at(rig.world.now() + Seconds(1), [&] {
                CHECK(rig.world.status().unprotected_size() == 1);
                is_held = false;
              });
            });
  check_no_step_lost(rig, 1);
}

TEST_CASE("a promoted replica completes the checkpoint under way, and later ones are incremental") {
  SimulatedJob rig = replicated_job({"checkpoint.every_steps = 10", "checkpoint.keep = 0"});
  rig.after(
      [&](const wire::Envelope& sent) {
        return sent.has_snapshot() && sent.snapshot().serial() == 6;
      },
      [&] {
        rig.world.at(rig.world.now() + Seconds(0.002), [&] { kill_first(rig, wire::SERVER); });
      });
  check_no_step_lost(rig, 1);
  CHECK(rig.world.transcript.warnings.size() == 1);
  CHECK(checkpoint_versions(rig.files, "/run/checkpoints").size() == 10);
  const Manifest saved = open_checkpoint(rig.files, "/run/checkpoints/version-60").manifest;
  CHECK(rig.files.list("/run/checkpoints/version-60").size() == saved.files.size() + 1);
  int incremental = 0;
  for (const std::string& line : standing_events(rig.files, "checkpoint")) {
    const auto event = nlohmann::json::parse(line);
    incremental += event["version"] > 60 && event["written_bytes"] < event["bytes"] ? 1 : 0;
  }
  CHECK(incremental > 0);
}

TEST_CASE(
    "a replica that came too late for the checkpoint under way is not filled until that ends") {
  SimulatedJob rig = replicated_job({"checkpoint.every_steps = 10"});
  rig.after([](const wire::Envelope& sent) { return sent.snapshot().serial() == 2; },
            [&] {
              rig.world.slow_down(rig.node(wire::MASTER, 0), Seconds(2));
              kill_first(rig, wire::REPLICA);
              rig.world.at(rig.world.now() + Seconds(1.5), [&] {
                CHECK_FALSE(rig.world.is_protected());
                rig.world.slow_down(rig.node(wire::MASTER, 0), {});
              });
            });
  check_no_step_lost(rig, 1);
}

TEST_CASE("a replica that has confirmed steps and not yet applied them loses none") {
  SimulatedJob rig = replicated_job();
  int64_t highest_version = 0;
  rig.world.tap = [&](NodeId, NodeId, Message& message) {
    if (!message.header.has_shard_status()) return true;
    const int64_t version = message.header.shard_status().version();
    CHECK(std::exchange(highest_version, version) <= version);
    return true;
  };
  when_protected_at(rig, 10, [&] { rig.world.slow_down(rig.node(wire::REPLICA, 0), Seconds(5)); });
  when_protected_at(rig, 20, [&] { kill_first(rig, wire::SERVER); });
  check_no_step_lost(rig, 1);
}

TEST_CASE("a replica that learns of its promotion last answers the requests that came before") {
  SimulatedJob rig = replicated_job();
  std::optional<NodeId> heir;
  Instant told_at{};
  bool has_answered = false;
  rig.world.tap = [&](NodeId from, NodeId to, Message& message) {
    const wire::Envelope& sent = message.header;
    has_answered |= from == heir && (sent.has_pushed() || sent.has_pulled());
    if (to != heir || has_answered) return true;
    if (rig.world.now() < told_at) return !sent.has_directory();
    return !sent.has_push() && !sent.has_pull();
  };
  when_protected_at(rig, 10, [&] {
    heir = rig.node(wire::REPLICA, 0);
    told_at = rig.world.now() + Seconds(0.1);
    kill_first(rig, wire::SERVER);
  });
  check_no_step_lost(rig, 1);
}

TEST_CASE("a replica that is filled in mid-training gets the ids' counts and the rows' ages") {
  SimulatedJob rig("deepfm", 120,
                   {"model.params = 'hidden=[3];embedding_dim=2'", "train.minibatch_size = 2",
                    "features.some = { columns = 'c*', min_count = 2, expire_after_steps = 20 }",
                    "cluster.replicas = 1"});
  when_protected_at(rig, 12, [&] { kill_first(rig, wire::REPLICA); });
  when_protected_at(rig, 18, [&] { kill_first(rig, wire::SERVER); });
  check_no_step_lost(rig, 2);
}

TEST_CASE("a replica that is filled while an async shard has a gap knows what lies past the gap") {
  SimulatedJob rig = replicated_job({"train.mode = 'async'", "train.minibatches_per_task = 10"});
  bool is_held = true;
  rig.world.tap = [&](NodeId, NodeId, Message& message) {
    return !is_held || message.header.push().step() != 3;
  };
  when_protected_at(rig, 15, [&] {
    kill_first(rig, wire::REPLICA);
    rig.world.at(rig.world.now() + Seconds(0.5), [&] {
      kill_first(rig, wire::SERVER);
      is_held = false;
    });
  });
  const Outcome outcome = rig.finish();
  CHECK(outcome.restarts.server == 2);
  CHECK(outcome.steps_replayed == 0);
  CHECK(outcome.records_trained == 400);
}

TEST_CASE("under all-reduce a lost worker costs no step") {
  SimulatedJob rig = replicated_job({"cluster.strategy = 'allreduce'"});
  when_protected_at(rig, 10, [&] { kill_first(rig, wire::WORKER); });
  when_protected_at(rig, 40, [&] { rig.world.kill(rig.node(wire::WORKER, 1)); });
  when_protected_at(rig, 70, [&] { kill_first(rig, wire::SERVER); });
  check_no_step_lost(rig, 1);
}

TEST_CASE("a job on several hosts has replicas unasked, and keeps the two copies apart") {
  SimulatedJob rig = replicated_job({"cluster.servers = 2"}, {.hosts = {"node1", "node2"}});
  const auto host_of = [&](wire::Kind kind, int shard) {
    return rig.world.peer(rig.node(kind, shard)).host();
  };
  when_protected_at(rig, 5, [&] { rig.world.lose_host("node1", Seconds(0.5)); });
  when_protected_at(rig, 70, [&] {
    for (const int shard : {0, 1})
      CHECK(host_of(wire::SERVER, shard) != host_of(wire::REPLICA, shard));
    rig.world.lose_host("node2", World::longest_job);
  });
  check_no_step_lost(rig, 4);
}

TEST_CASE("replicas that the job did not ask for give way when memory runs short") {
  SimulatedJob roomy = replicated_job({"cluster.servers = 2"}, {.hosts = {"node1", "node2"}});
  int64_t bytes = 0;
  roomy.world.tap = [&](NodeId, NodeId, Message& message) {
    bytes = std::max(bytes, message.header.shard_status().bytes());
    return true;
  };
  roomy.finish();

  SimulatedJob tight = replicated_job(
      {"cluster.servers = 2"}, {.hosts = {"node1", "node2"}, .machine_bytes = bytes * 3 / 2});
  tight.after([](const wire::Envelope& sent) { return sent.push().step() == 99; },
              [&] { CHECK(tight.world.live(wire::REPLICA).empty()); });
  check_no_step_lost(tight, 0);
  REQUIRE(tight.world.transcript.warnings.size() == 1);
  CHECK(tight.world.transcript.warnings[0].code == "replicas_dropped");
}

}  // namespace edl::sim
