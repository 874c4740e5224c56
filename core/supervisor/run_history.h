#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "core/job/plan.h"
#include "core/protocol/message.h"
#include "core/supervisor/outcome.h"
#include "core/supervisor/starting_point.h"

namespace edl {

/// What has happened to a job across its generations, for the user and for the next master.
class RunHistory {
 public:
  RunHistory(const Plan& plan, Observer& observer);

  void begin_generation(const StartingPoint& point);
  /// For a generation whose checkpoint proved damaged. If it was the command's first, the next one
  /// counts as the first instead, and true is returned.
  bool retract_first_start();
  /// For a master that is replaced within its generation.
  void forget_master();
  /// False for a report that a newer one has overtaken.
  bool take(const wire::Report& report);
  void add_fault(const wire::Peer& peer, const std::string& cause);
  void count_restart(wire::Kind kind);
  void show_progress(int64_t workers) const;

  [[nodiscard]] int64_t version() const { return report_.version(); }
  [[nodiscard]] bool under_way() const { return report_.phase() != wire::Report::STARTING; }
  /// What the generation's masters have reported for their successors. Unset unless training.
  [[nodiscard]] const std::optional<wire::MasterState>& master_state() const { return state_; }
  /// Whether the master needs an update, to confirm its report or to learn of new faults.
  [[nodiscard]] bool owes_answer() const;
  void fill_in(wire::SupervisorUpdate& supervisor_update) const;
  void fill_in(wire::RunStatus& status) const;
  /// The outcome so far, without its status, signal and error.
  [[nodiscard]] Outcome outcome() const;

 private:
  void keep_state(wire::MasterState state);

  Observer& observer_;
  int64_t last_version_;
  int64_t slots_ = 0;  // The most slots that a step has. 0 in async mode.

  wire::Report report_;  // This generation's latest report.
  std::optional<wire::MasterState> state_;
  uint64_t report_serial_ = 0;  // Of the present master's latest report.
  bool master_waits_ = false;
  uint64_t notices_received_ = 0;  // The master's warnings and events that have been shown.

  std::deque<wire::Fault> faults_;  // Only the most recent.
  uint64_t fault_count_ = 0;
  uint64_t faults_recorded_ = 0;  // How many of the faults a master has logged.

  int64_t generations_ = 0;  // Only the generations that this command began.
  int64_t start_version_ = 0;
  int64_t start_records_ = 0;
  double earlier_seconds_ = 0;
  int64_t steps_replayed_ = 0;
  Restarts restarts_;
};

}  // namespace edl
