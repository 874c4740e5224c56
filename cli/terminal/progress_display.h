// What the user sees while a cluster runs.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "cli/terminal/console.h"
#include "cli/terminal/status_line.h"
#include "core/supervisor/outcome.h"

namespace edl {

/// Estimates the time left from the pace of the last minute or so.
class TimeLeftEstimator {
 public:
  /// Records that `done` of `total` steps are done at the time `seconds`, and gives the estimate.
  std::optional<double> seconds_left(double seconds, int64_t done, int64_t total);

 private:
  struct Sample {
    double seconds = 0;
    int64_t done = 0;
  };

  std::optional<Sample> older_;  // The pace is measured from here.
  Sample newer_;                 // Becomes `older_` after about half a minute.
};

class ProgressDisplay final : public Observer {
 public:
  static constexpr int64_t endless = -1;

  /// `epochs` is 0 when nothing is trained, and `endless` when the job keeps training on new files
  /// as they arrive (`data.follow`).
  ProgressDisplay(Console& console, int64_t epochs);

  void progress(const Progress& progress) override;
  /// `json` is an entry of the run's metrics log, such as an epoch's end or an evaluation.
  void event(const std::string& json) override;
  void warning(const Diagnostic& diagnostic) override { console_.warn(diagnostic); }
  void note(const std::string& text) override { console_.say(text); }

 private:
  [[nodiscard]] double seconds() const;  // Since `start_`.
  [[nodiscard]] std::string time_left(const Progress& progress);
  [[nodiscard]] std::string epoch_text(int64_t epoch) const;
  [[nodiscard]] std::string status_text(const Progress& progress) const;
  /// Limits the lines about epochs to one a second, after the first few. `version` is the model's
  /// version, which counts its training steps.
  [[nodiscard]] bool admits_epoch_line(int64_t version);

  Console& console_;
  int64_t epochs_;
  StatusLine status_;
  TimeLeftEstimator pace_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();

  int64_t epoch_lines_ = 0;       // Epoch and evaluation lines shown so far.
  int64_t shown_version_ = -1;    // The model version of the last epoch or evaluation line.
  double shown_seconds_ = 0;      // When the last epoch or evaluation line was shown.
  bool showed_baseline_ = false;  // Whether the scores of a trivial predictor have been shown.
  /// The model version at which "waiting for files" was last logged.
  int64_t wait_logged_at_version_ = -1;
};

}  // namespace edl
