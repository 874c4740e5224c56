// core/events: writes a run's history as metrics.jsonl and as TensorBoard's event files. It appends
// through a FileSystem, and decides nothing about training.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/base/json.h"
#include "core/checkpoint/save.h"
#include "core/events/tensorboard_writer.h"
#include "core/metrics/scoring_result.h"
#include "core/runtime/supervised_role.h"

namespace edl {

/// How training has gone since the previous progress event.
struct ProgressEvent {
  int64_t version = 0;
  int64_t epoch = 0;
  int64_t records_trained = 0;
  double records_per_second = 0;
  std::optional<double> loss;
  double learning_rate = 0;
  double staleness = 0;  // The mean, in versions.
  int64_t workers = 0;
  std::vector<int64_t> table_rows;
};

/// Writes metrics.jsonl and TensorBoard's files, and queues notices for the user until the
/// supervisor confirms them.
class EventLog {
 public:
  EventLog(const RoleContext& runtime, const wire::Launch& launch, const Outbox& outbox);

  /// Must be called first. After a fault, marks older events past the resumed version as void.
  /// A master that replaces another instead learns which events it must not write again.
  void start();
  void progress(const ProgressEvent& measured);
  void epoch(int64_t epoch, const TrainingState& state);
  void evaluation(int64_t epoch, int64_t version, const ScoringResult& result);
  /// The scores of a followed file, before any step on it.
  void segment_evaluation(size_t segment, const std::string& file, int64_t version,
                          const ScoringResult& result);
  void checkpoint(int64_t version, const Committed& committed);
  void early_stop(const TrainingState& state);
  void finish(const wire::Report& report);
  void warn(const std::string& text);

  /// Logs the faults that the supervisor reports, and drops the notices that it confirms.
  void take(const wire::SupervisorUpdate& supervisor_update);

  /// Adds the unconfirmed notices to `report`. False when they do not all fit.
  bool fill_in(wire::Report& report) const;
  void fill_in(wire::MasterState& state) const;

 private:
  enum class Audience : uint8_t { file, user };  // `user`: also sent to the supervisor to show.

  void read_earlier_masters_events();
  /// False if an earlier master has written the event already.
  bool write(const char* event, int64_t version, const Json& fields, Audience audience);
  /// `tag` goes before each metric's name in TensorBoard.
  void write_scores(Json fields, const std::string& tag, int64_t version,
                    const ScoringResult& result);
  void append(const std::string& line);
  void plot(int64_t version, const MetricValues& scalars);
  void report_lost_events(const IoError& error);
  void notify(std::string text, bool is_warning);

  RoleContext runtime_;
  const wire::Launch& launch_;
  const Outbox& outbox_;

  std::unique_ptr<OutputFile> file_;  // Null at first, and after a failure.
  /// Dropped after a failure, which may leave half a record.
  std::optional<TensorBoardWriter> tensorboard_;
  int64_t plotted_version_ = launch_.version();
  bool reported_lost_events_ = false;
  int64_t file_bytes_ = 0;
  /// The events that an earlier master wrote after its last report, and that are due again.
  std::set<std::string> written_earlier_;

  std::deque<wire::Notice> notices_;
  uint64_t first_notice_ = 0;
  uint64_t faults_recorded_ = 0;
};

}  // namespace edl
