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

/// The supervisor's (the launching process's) record of a job's progress and faults, kept for the
/// user and for a replacement master. It spans generations: a new *generation* begins whenever the
/// job starts or rolls back to a checkpoint.
class RunHistory {
 public:
  RunHistory(const Plan& plan, Observer& observer);

  void begin_generation(const StartingPoint& point);
  /// Called when this generation's checkpoint proves damaged. If this was the first generation
  /// since `edl` was launched, returns true, and the next generation counts as the first instead.
  bool retract_first_start();
  /// Called when the master is replaced within a generation.
  void forget_master();
  /// Records a report from the master. Returns false if it is no newer than the previous one.
  bool take(const wire::Report& report);
  void add_fault(const wire::Peer& peer, const std::string& cause);
  void count_restart(wire::Kind kind);
  void show_progress(int64_t workers) const;

  /// The model's version, which counts optimizer steps.
  [[nodiscard]] int64_t version() const { return report_.version(); }
  [[nodiscard]] bool under_way() const { return report_.phase() != wire::Report::STARTING; }
  /// The reported state from which a replacement master continues. Unset unless training.
  [[nodiscard]] const std::optional<wire::MasterState>& master_state() const {
    return master_state_;
  }
  /// Whether the master awaits a receipt for its report, or has yet to log some faults.
  [[nodiscard]] bool owes_master_an_update() const;
  void fill_in(wire::SupervisorUpdate& supervisor_update) const;
  void fill_in(wire::RunStatus& status) const;
  /// The outcome so far, without its status, signal and error.
  [[nodiscard]] Outcome outcome() const;

 private:
  void keep_state(wire::MasterState state);

  Observer& observer_;
  int64_t last_version_;  // The version at which training ends, unless more data files arrive.
  int64_t slots_ = 0;     // The most minibatches in one optimizer step. 0 in async mode.

  wire::Report report_;  // This generation's latest report.
  std::optional<wire::MasterState> master_state_;
  uint64_t report_serial_ = 0;     // The number of the current master's latest report.
  bool master_waits_ = false;      // Whether the master waits to hear that this report arrived.
  uint64_t notices_received_ = 0;  // How many of the master's warnings and events were shown.

  std::deque<wire::Fault> faults_;  // Only the most recent.
  uint64_t fault_count_ = 0;
  uint64_t faults_recorded_ = 0;  // How many of the faults a master has logged.

  int64_t generations_ = 0;  // Counted since `edl` was launched, not across resumes.
  int64_t start_version_ = 0;
  int64_t start_records_ = 0;   // The records already trained on when `edl` was launched.
  double earlier_seconds_ = 0;  // Training time under earlier masters.
  int64_t steps_replayed_ = 0;  // Steps that rollbacks undid.
  Restarts restarts_;
};

}  // namespace edl
