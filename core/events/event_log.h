// core/events: the master writes a training run's history as metrics.jsonl and as TensorBoard's
// event files. This module appends through a FileSystem, and decides nothing about training.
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
  int64_t version = 0;  // The model's count of training steps.
  int64_t epoch = 0;
  int64_t records_trained = 0;
  double records_per_second = 0;
  std::optional<double> loss;
  double learning_rate = 0;
  double staleness = 0;  // The gradients' mean staleness, in versions.
  int64_t workers = 0;
  std::vector<int64_t> table_rows;  // The number of rows in each embedding table.
};

/// Writes metrics.jsonl and TensorBoard's files, and queues notices (lines for the user) until the
/// supervisor, the process that starts and watches the others, confirms that it has them.
class EventLog {
 public:
  EventLog(const RuntimeContext& runtime, const wire::Launch& launch, const Outbox& outbox);

  /// Must be called first. After a rollback to a checkpoint, it writes an event that voids the
  /// events of later versions. In a master that takes over from another without a rollback, it
  /// instead reads which events are already written, so as not to write them again.
  void start();
  void progress(const ProgressEvent& measured);
  void epoch(int64_t epoch, const TrainingState& state);
  void evaluation(int64_t epoch, int64_t version, const ScoringResult& result);
  /// In a job that keeps training as files arrive, logs the model's scores on a new file before
  /// training on it. A segment is a group of files that are trained on together, numbered in order.
  void segment_evaluation(size_t segment, const std::string& file, int64_t version,
                          const ScoringResult& result);
  /// Logs a checkpoint that has been written in full.
  void checkpoint(int64_t version, const Committed& committed);
  void early_stop(const TrainingState& state);
  void finish(const wire::Report& report);
  void warn(const std::string& text);

  /// Logs the faults (failures of the job's processes) that the supervisor reports, and drops the
  /// notices that it confirms.
  void take(const wire::SupervisorUpdate& supervisor_update);

  /// Adds the unconfirmed notices to a report for the supervisor. False when they do not all fit.
  bool fill_in(wire::Report& report) const;
  /// Records how far the log has been written, for a master that replaces this one.
  void fill_in(wire::MasterState& state) const;

 private:
  enum class Audience : uint8_t { file, user };  // `user`: also sent to the supervisor to show.

  void read_earlier_masters_events();
  /// Returns false, and appends nothing, if an earlier master wrote the event.
  bool write(const char* event, int64_t version, const Json& fields, Audience audience);
  /// `tag_prefix` goes before each metric's name in TensorBoard.
  void write_scores(Json fields, const std::string& tag_prefix, int64_t version,
                    const ScoringResult& result);
  void append(const std::string& line);
  void plot(int64_t version, const MetricValues& scalars);
  void report_lost_events(const IoError& error);
  void notify(std::string text, bool is_warning);

  RuntimeContext runtime_;
  const wire::Launch& launch_;  // The message that started this master.
  const Outbox& outbox_;        // Used only for the current time.

  std::unique_ptr<OutputFile> file_;  // Null at first, and after a failure.
  /// Stays empty after a failed write, which may have left half an event in the file.
  std::optional<TensorBoardWriter> tensorboard_;
  int64_t plotted_version_ = launch_.version();  // TensorBoard has progress up to this version.
  bool reported_lost_events_ = false;
  int64_t file_bytes_ = 0;  // The size of metrics.jsonl.
  /// The events that an earlier master wrote after it last reported its state. This master resumes
  /// from that state, so it produces them again and must not write them twice.
  std::set<std::string> written_earlier_;

  std::deque<wire::Notice> notices_;
  uint64_t first_notice_ = 0;     // The serial number of `notices_.front()`.
  uint64_t faults_recorded_ = 0;  // How many of the supervisor's faults have been logged.
};

}  // namespace edl
