// Shows a running job's progress in the terminal. A `version` of the model counts its training
// steps. `epochs_` is 0 for a job that only evaluates or predicts, and equals `endless` if training
// has no end. `status_` is the line of progress, which a terminal redraws in place.
#include "cli/terminal/progress_display.h"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cli/terminal/formatting.h"
#include "cli/terminal/outcome_report.h"
#include "core/base/text.h"

namespace edl {
namespace {

constexpr double pace_window_seconds = 30;
constexpr int64_t unthrottled_lines = 40;

double share(int64_t done, int64_t total) {
  return static_cast<double>(done) / static_cast<double>(std::max<int64_t>(1, total));
}

std::string value_text(const Json& value) {
  return metric_text(value.is_number() ? std::optional(value.get<double>()) : std::nullopt);
}

std::string metrics_line(std::string text, const Json& metrics) {
  constexpr size_t most_shown = 16;  // A multi-task model may have hundreds of metrics.
  for (size_t shown = 0; const auto& metric : metrics.items()) {
    if (shown++ == most_shown)
      return fmt::format("{}  and {} more", text, metrics.size() - most_shown);
    text += fmt::format("  {} {}", printable(metric.key()), value_text(metric.value()));
  }
  return text;
}

}  // namespace

std::optional<double> TimeLeftEstimator::seconds_left(double seconds, int64_t done, int64_t total) {
  // The pace is measured from the sample `older_`. Sliding it forward keeps the pace recent.
  const Sample now{.seconds = seconds, .done = done};
  if (!older_ || done < newer_.done) older_ = newer_ = now;
  if (seconds - newer_.seconds >= pace_window_seconds && done > newer_.done) {
    older_ = std::exchange(newer_, now);
  }
  if (done == older_->done) return std::nullopt;
  return (seconds - older_->seconds) * share(total - done, done - older_->done);
}

ProgressDisplay::ProgressDisplay(Console& console, int64_t epochs)
    : console_(console), epochs_(epochs), status_(console) {}

void ProgressDisplay::progress(const Progress& progress) {
  const std::string left = time_left(progress);
  // A job may wait days for new data files. When the output is a log, it says so only once.
  const bool waits_in_log =
      progress.phase == Progress::Phase::waiting && !console_.can_draw_status();
  if (!status_.is_due() || (waits_in_log && wait_logged_at_version_ == progress.version)) return;
  if (waits_in_log) wait_logged_at_version_ = progress.version;
  status_.show(status_text(progress) + left);
}

void ProgressDisplay::event(const std::string& json) {
  const Json event = Json::parse(json, nullptr, /*allow_exceptions=*/false);
  if (!event.is_object() || epochs_ == 0) return;
  const std::string kind = event.value("event", "");
  const int64_t version = event.value("version", int64_t{0});

  if (kind == "epoch" && admits_epoch_line(version)) {
    console_.say(fmt::format("{}  loss {}  {}", epoch_text(event.value("epoch", int64_t{0})),
                             value_text(event.value("loss", Json())), duration_text(seconds())));
  } else if (event.contains("segment")) {
    // A job that trains on files (segments) as they arrive scores each before training on it.
    if (!admits_epoch_line(version)) return;
    console_.say(
        metrics_line(fmt::format("  before training on {}:", printable(event.value("file", ""))),
                     event.value("metrics", Json::object())));
  } else if (kind == "evaluation" && admits_epoch_line(version)) {
    // The baseline is a trivial predictor. Its scores never change, so they are shown only once.
    const Json baseline = event.value("baseline", Json::object());
    if (!baseline.empty() && !std::exchange(showed_baseline_, true)) {
      MetricValues names;  // The metrics' names tell which trivial predictor it is.
      for (const auto& metric : baseline.items()) names.emplace_back(metric.key(), std::nullopt);
      console_.say(metrics_line(fmt::format("  {} scores:", baseline_name(names)), baseline));
    }
    console_.say(metrics_line(fmt::format("  validation at version {}:", with_commas(version)),
                              event.value("metrics", Json::object())));
  } else if (kind == "checkpoint") {
    console_.say_if_verbose(fmt::format("  saved {} ({})",
                                        printable(short_path(event.value("path", ""))),
                                        byte_size(event.value("bytes", int64_t{0}))));
  } else if (kind == "early_stop") {
    console_.say(fmt::format("stopping early at version {}", with_commas(version)));
  }
}

double ProgressDisplay::seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

std::string ProgressDisplay::time_left(const Progress& progress) {
  std::optional<double> left;
  if (progress.phase == Progress::Phase::training && epochs_ != endless) {
    left = pace_.seconds_left(seconds(), progress.version, progress.last_version);
  } else if (epochs_ == 0 && progress.total_minibatches_to_score > 0) {
    left = pace_.seconds_left(seconds(), progress.scored_minibatches,
                              progress.total_minibatches_to_score);
  }
  return left ? fmt::format("  {} left", duration_text(*left)) : "";
}

std::string ProgressDisplay::epoch_text(int64_t epoch) const {
  return epochs_ == endless ? fmt::format("epoch {}", epoch)
                            : fmt::format("epoch {}/{}", epoch, epochs_);
}

std::string ProgressDisplay::status_text(const Progress& progress) const {
  const std::string scored =
      progress_bar(share(progress.scored_minibatches, progress.total_minibatches_to_score));
  switch (progress.phase) {
    case Progress::Phase::starting:
      return "starting";
    case Progress::Phase::evaluating:
      return scored + "  evaluating";
    case Progress::Phase::predicting:
      return scored + "  predicting";
    case Progress::Phase::saving:
      return "saving version " + with_commas(progress.version);
    case Progress::Phase::waiting:
      return "waiting for files at version " + with_commas(progress.version);
    case Progress::Phase::training:
      break;
  }
  std::string text = epochs_ == endless
                         ? "version " + with_commas(progress.version)
                         : progress_bar(share(progress.version, progress.last_version));
  text += "  " + epoch_text(progress.epoch);
  if (progress.loss) text += "  loss " + metric_text(progress.loss);
  if (progress.records_per_second <= 0) return text;
  return fmt::format("{}  {} rec/s", text, rate_text(progress.records_per_second));
}

// After `unthrottled_lines` lines, admits about one epoch a second, each with its evaluation, so
// that thousands of tiny epochs do not flood the terminal.
bool ProgressDisplay::admits_epoch_line(int64_t version) {
  const bool admitted = console_.verbose() || epoch_lines_ < unthrottled_lines ||
                        version == shown_version_ || seconds() - shown_seconds_ >= 1;
  if (!admitted) return false;
  ++epoch_lines_;
  shown_version_ = version;
  shown_seconds_ = seconds();
  return true;
}

}  // namespace edl
