#pragma once

#include <string>

#include "tests/sim/world.h"

namespace edl::sim {

/// Injects faults and user commands into a job at random times, and logs each in `story`.
class FaultInjector {
 public:
  FaultInjector(SeededRandom& random, test::MemoryFileSystem& files, std::string& story)
      : random_(random), files_(files), story_(story) {}

  void plan(World& world, const NetworkConditions& conditions, int most);
  /// Harms one process or host at a time, whenever the job has recovered and is protected.
  void plan_single_losses(World& world, const NetworkConditions& conditions, int count);

  [[nodiscard]] bool harmed_disk() const { return harmed_disk_; }

 private:
  std::string inject(World& world);
  std::string inject_into_process(World& world, NodeId victim);
  void cut_off(World& world, NodeId victim, Seconds time, double spared_share);
  /// Returns how long the fault lasts.
  Seconds inject_single_loss(World& world);
  std::string inject_into_job(World& world);
  std::string damage_checkpoint(World& world);
  [[nodiscard]] Seconds random_duration();

  SeededRandom& random_;
  test::MemoryFileSystem& files_;
  std::string& story_;
  bool harmed_disk_ = false;
};

}  // namespace edl::sim
