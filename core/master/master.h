#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/master/mission.h"
#include "core/runtime/member.h"

namespace edl {

/// Keeps track of the workers and the servers for its mission, and reports to the supervisor.
class Master final : public Member {
 public:
  Master(wire::Launch launch, const Surroundings& around);

 private:
  void begin() override;
  void each_tick() override;
  void read(Message message) override;
  void meet(const std::vector<NodeId>& departed) override;

  void advance();
  void watch_first_minibatch();
  void send_report();

  Roster roster_;
  ShardWatch shards_;
  ScoringRounds scoring_;
  Journal journal_;
  std::unique_ptr<Mission> mission_;
  uint64_t report_serial_ = 0;
  bool warned_of_first_minibatch_ = false;
};

}  // namespace edl
