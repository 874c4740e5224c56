#include "tests/sim/fault_injector.h"

#include <csignal>

#include <fmt/core.h>

#include "core/checkpoint/catalog.h"

namespace edl::sim {

void FaultInjector::plan(World& world, const NetworkConditions& conditions, int most) {
  const Seconds span = (60 + (600 * conditions.drop)) * (conditions.work + conditions.latency);
  Seconds time{};
  for (int64_t left = random_.between(0, most); left > 0; --left) {
    // Faults often come close together, while the cluster is still recovering.
    time = random_.chance(0.3) ? time + random_.up_to(4 * conditions.work) : random_.up_to(span);
    world.at(time, [this, &world] {
      const Instant now = world.now();
      story_ += fmt::format("{:.4f}: {}\n", now.count(), inject(world));
    });
  }
}

void FaultInjector::plan_single_losses(World& world, const NetworkConditions& conditions,
                                       int count) {
  if (count == 0) return;
  const Seconds pause = random_.up_to(10 * (conditions.work + conditions.latency));
  world.at(world.now() + pause, [this, &world, &conditions, count] {
    if (!world.is_protected()) {
      plan_single_losses(world, conditions, count);
      return;
    }
    const Seconds until_noticed = inject_single_loss(world) + (10 * conditions.latency);
    world.at(world.now() + until_noticed, [this, &world, &conditions, count] {
      plan_single_losses(world, conditions, count - 1);
    });
  });
}

Seconds FaultInjector::inject_single_loss(World& world) {
  constexpr Seconds latest_message{1.2};
  story_ += fmt::format("{:.4f}: ", world.now().count());
  if (!world.hosts().empty() && random_.chance(0.3)) {
    const std::string host = random_.one_of(world.hosts());
    const Seconds time = random_duration();
    story_ += host + " is lost\n";
    world.lose_host(host, time);
    return time;
  }
  const std::vector<NodeId> candidates = world.live(random_.one_of<wire::Kind>(
      {wire::WORKER, wire::SERVER, wire::SERVER, wire::SERVER, wire::REPLICA, wire::MASTER}));
  if (candidates.empty()) return {};
  const NodeId victim = random_.one_of(candidates);
  story_ += peer_name(world.peer(victim));
  if (random_.chance(0.6)) {
    story_ += " is killed\n";
    world.kill(victim);
    return {};
  }
  const Seconds time = random_.up_to(Seconds(6));
  const bool freezes = random_.chance(0.5);
  story_ += freezes ? " freezes\n" : " is cut off\n";
  if (freezes) world.freeze(victim, time);
  // A master that is cut off from both copies of a shard, and not from the supervisor, has both
  // declared lost.
  if (!freezes) cut_off(world, victim, time, world.peer(victim).kind() == wire::MASTER ? 0 : 0.3);
  return time + latest_message;
}

void FaultInjector::cut_off(World& world, NodeId victim, Seconds time, double spared_share) {
  const bool one_way = random_.chance(0.3);
  for (const wire::Kind kind :
       {wire::SUPERVISOR, wire::MASTER, wire::SERVER, wire::REPLICA, wire::WORKER}) {
    for (const NodeId other : world.live(kind)) {
      if (random_.chance(spared_share)) continue;
      world.cut(other, victim, time);
      if (!one_way) world.cut(victim, other, time);
    }
  }
}

/// A duration that may be shorter or longer than the timeout for a silent process.
Seconds FaultInjector::random_duration() {
  return random_.up_to(Seconds(random_.chance(0.7) ? 1 : 6));
}

std::string FaultInjector::inject(World& world) {
  if (random_.chance(0.35)) return inject_into_job(world);
  if (!world.hosts().empty() && random_.chance(0.15)) {
    const std::string host = random_.one_of(world.hosts());
    world.lose_host(host, random_duration());
    return host + " is lost";
  }
  std::vector<wire::Kind> kinds = {wire::WORKER, wire::WORKER, wire::WORKER, wire::WORKER,
                                   wire::SERVER, wire::MASTER, wire::MASTER};
  if (!world.live(wire::REPLICA).empty()) kinds.insert(kinds.end(), {wire::SERVER, wire::REPLICA});
  const std::vector<NodeId> candidates = world.live(random_.one_of(kinds));
  if (candidates.empty()) return "nothing";
  const NodeId victim = random_.one_of(candidates);
  return peer_name(world.peer(victim)) + " " + inject_into_process(world, victim);
}

std::string FaultInjector::inject_into_process(World& world, NodeId victim) {
  switch (random_.between(0, 5)) {
    case 0:
      world.freeze(victim, random_duration());
      return "freezes";
    case 1:
      cut_off(world, victim, random_duration(), /*spared_share=*/0.3);
      return "is cut off";
    case 2:
      world.slow_down(victim, random_.up_to(Seconds(0.4)));
      return "slows down";
    default:
      world.kill(victim);
      return "is killed";
  }
}

std::string FaultInjector::inject_into_job(World& world) {
  wire::Control control;
  switch (random_.between(0, 10)) {
    case 0:
      world.interrupt(SIGINT);
      return "Ctrl-C";
    case 1:
      world.kill_supervisor();
      if (!random_.chance(0.5)) return "the supervisor is killed";
      harmed_disk_ = true;
      files_.lose_unsynced();
      return "the power fails";
    case 2:
      world.freeze(supervisor_node, random_duration());
      return "the supervisor freezes";
    case 3:
      harmed_disk_ = true;
      world.fill_disk(random_duration());
      return "the disk fills";
    case 4:
      return damage_checkpoint(world);
    case 5:
      world.slow_down_workers(random_.up_to(Seconds(0.6)));
      return "every worker slows down";
    case 6:
      world.delay_tensors(random_.up_to(Seconds(0.8)), World::longest_job);
      return "the links slow down";
    case 7:
    case 8:
      control.set_servers(static_cast<int>(random_.between(1, 4)));
      world.control(control);
      return fmt::format("scale to {} servers", control.servers());
    default:
      control.set_workers(static_cast<int>(random_.between(1, 5)));
      world.control(control);
      return fmt::format("scale to {} workers", control.workers());
  }
}

// The supervisor is killed too, so that the damage precedes the next choice of a checkpoint.
std::string FaultInjector::damage_checkpoint(World& world) {
  world.kill_supervisor();
  const std::vector<int64_t> versions = checkpoint_versions(files_, "/run/checkpoints");
  if (versions.empty()) return "the supervisor is killed";
  const std::string file = random_.one_of(
      files_.files_below(checkpoint_folder(files_, "/run/checkpoints", versions.back())));
  harmed_disk_ = true;
  if (random_.chance(0.5)) {
    files_.flip_bit(file, random_.between(0, 1 << 30));
    return "the supervisor is killed, and a bit flips in " + file;
  }
  files_.set_gate({});
  files_.remove(file);
  return "the supervisor is killed, and " + file + " is lost";
}

}  // namespace edl::sim
