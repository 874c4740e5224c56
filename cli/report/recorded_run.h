// A run's history, as read from its folder.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/schema/hooks.h"

namespace edl {

using ChartPoint = std::array<double, 2>;
using Curve = std::vector<ChartPoint>;

/// An event on a run's timeline.
struct RunEvent {
  enum class Kind : uint8_t { checkpoint, fault, rollback, other };

  Kind kind = Kind::other;
  double seconds = 0;
  int64_t version = 0;
  std::string text;
};

/// All times count only the seconds during which some `edl train` was running.
struct RecordedRun {
  std::string name;
  std::string job;
  std::string status;
  std::string error;
  std::string weights_digest;
  int64_t version = 0;
  std::optional<int64_t> earlier_result;  // The result's version, if it is not the last version.
  std::optional<double> records_per_second;
  int64_t unreadable_lines = 0;

  // Curves over the model version, without the steps that were rolled back.
  Curve loss;
  Curve learning_rate;
  std::map<std::string, Curve> validation;

  // Curves and events over time, including the steps that were rolled back.
  Curve rate;
  Curve workers;
  std::vector<RunEvent> moments;
  double seconds = 0;

  // The evaluation of `earlier_result`, or else the last evaluation.
  MetricValues metrics;
  std::vector<std::string> classes;
  std::vector<std::vector<double>> confusion;  // Square, with a row per class.
  Curve roc;
};

/// Counts and skips damaged lines of metrics.jsonl, since a kill may leave one.
RecordedRun read_recorded_run(const std::string& run);

}  // namespace edl
