// What `edl train --profile` and `--trace` show.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/base/file_system.h"
#include "core/base/json.h"
#include "core/supervisor/outcome.h"

namespace edl {

namespace wire {
class Profile;
}

/// Where a step's time goes, on the average worker.
struct StepProfile {
  /// A named activity of a process, and the time spent on it.
  struct Part {
    std::string name;
    double seconds = 0;
  };

  double step_seconds = 0;  // Measured by the master's clock. It is not the sum of `parts`.
  std::vector<Part> parts;

  [[nodiscard]] std::string text() const;
  [[nodiscard]] Json json() const;
};

/// Gathers the timings that a run's processes report.
class ProfileCollector {
 public:
  /// Records one process's report of its running totals and its latest spans.
  void take(const wire::Profile& profile);

  /// `outcome` is the finished run's result. The profile has no parts when no step was taken.
  [[nodiscard]] StepProfile per_step(const Outcome& outcome) const;

  /// Writes Chrome's trace event format, which Perfetto opens.
  void write_trace(OutputFile& file) const;

 private:
  /// One stretch of time that a process spent on an activity.
  struct Span {
    uint32_t part = 0;  // An index into its process's `parts`.
    double began = 0;   // In seconds since 1970.
    double seconds = 0;
  };

  struct Process {
    std::string name;
    bool is_worker = false;
    std::vector<StepProfile::Part> parts;
    std::vector<Span> spans;
  };

  std::map<uint64_t, Process> processes_;  // Keyed by an id that the run never reuses.
};

}  // namespace edl
