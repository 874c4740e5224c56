// Reads a training run's history from its folder, for the HTML report. A `version` of the model is
// the number of steps that it has been trained for.
#include "cli/report/recorded_run.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <ranges>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cli/terminal/formatting.h"
#include "cli/workspace/run_folder.h"
#include "core/base/error.h"
#include "core/base/file_system.h"
#include "core/base/json_text.h"
#include "core/base/text.h"
#include "core/checkpoint/catalog.h"
#include "core/config/node.h"

namespace edl {
namespace {

/// Larger than any count, time or float32, yet too small to overflow a chart's arithmetic.
constexpr double largest_plotted = 1e39;

std::optional<double> number_in(const Json& value) {
  if (!value.is_number() || std::abs(value.get<double>()) > largest_plotted) return std::nullopt;
  return value.get<double>();
}

std::optional<double> number_at(const Json& object, const char* key) {
  return number_in(object.value(key, Json()));
}

void add_point(Curve& curve, double x, std::optional<double> y) {
  if (y) curve.push_back({x, *y});
}

MetricValues metrics_in(const Json& object) {
  MetricValues metrics;
  for (const auto& [name, value] : object.items()) metrics.emplace_back(name, number_in(value));
  return metrics;
}

/// Reads `event[key]` into `rows`, or no rows if it is absent. False if a number is too large.
template <size_t Width>
bool read_rows(const Json& event, const char* key, NumberRows<Width>& rows) {
  event.value(key, Json::array()).get_to(rows);
  return std::ranges::all_of(rows | std::views::join,
                             [](double number) { return std::abs(number) <= largest_plotted; });
}

/// Fills a RecordedRun from the lines of metrics.jsonl.
class EventReader {
 public:
  explicit EventReader(RecordedRun& run) : run_(run) {}

  void read(const std::string& line) {
    try {
      const Json event = parse_object(line);
      if (!take(event)) ++run_.unreadable_lines;
    } catch (const Json::exception&) {
      ++run_.unreadable_lines;
    }
  }

  void finish() {
    const int64_t result_version = run_.early_stopping_version.value_or(INT64_MAX);
    for (const auto& [version, evaluation] : evaluations_) {
      if (version <= result_version) run_.evaluation = evaluation;
      for (const auto& [name, value] : evaluation.metrics) {
        add_point(run_.validation[name], static_cast<double>(version), value);
      }
    }
    if (!run_.evaluation) return;
    for (const std::string& line : breakdowns_[run_.evaluation->version]) {
      if (!take_breakdown(parse_object(line))) ++run_.unreadable_lines;
    }
  }

 private:
  bool take(const Json& event) {
    const std::string kind = event.at("event");
    const std::optional<double> seconds = number_at(event, "seconds");
    if (!seconds || *seconds < 0 || !event.at("version").is_number_unsigned()) return false;
    follow_clock(*seconds, number_at(event, "time").value_or(0) - *seconds);
    const int64_t version = event.at("version");
    if (kind != "fault") run_.version = version;

    if (kind == "progress") {
      add_point(run_.loss, static_cast<double>(version), number_at(event, "loss"));
      add_point(run_.learning_rate, static_cast<double>(version),
                number_at(event, "learning_rate"));
      add_point(run_.throughput, run_.seconds, number_at(event, "records_per_second"));
      add_point(run_.workers, run_.seconds, number_at(event, "workers"));
    } else if (kind == "epoch") {
      add_point(run_.epoch_loss, static_cast<double>(version), number_at(event, "loss"));
      const double epoch = number_at(event, "epoch").value_or(0);
      if (epoch >= 1 && static_cast<double>(version) >= epoch) {
        run_.steps_per_epoch = static_cast<double>(version) / epoch;
      }
    } else if (kind == "evaluation") {
      // With `data.follow`, newly arrived files (a `segment`) are scored before they are trained
      // on. Such an evaluation is shown only if the job has no validation data.
      if (event.contains("segment") && run_.setting("data.validation")) return true;
      RecordedEvaluation evaluation{.version = version,
                                    .records = event.value("records", int64_t{0})};
      evaluation.metrics = metrics_in(event.at("metrics"));
      // The same metrics for a trivial predictor, such as a constant.
      evaluation.baseline = metrics_in(event.value("baseline", Json::object()));
      evaluations_[version] = std::move(evaluation);
      breakdowns_.erase(version);
    } else if (kind == "breakdown") {  // An evaluation's confusion matrix, curves and residuals.
      breakdowns_[version].push_back(event.dump());
    } else {
      take_timeline_event(kind, version, event);
    }
    return true;
  }

  /// A run may be resumed, and each `edl train` command counts seconds from its own start. Joins
  /// those counts into one clock that leaves out the time between the commands.
  void follow_clock(double seconds, double command_began) {
    constexpr double rounding_seconds = 0.01;
    if (std::abs(command_began - command_began_) > rounding_seconds) {
      command_began_ = command_began;
      earlier_seconds_ = run_.seconds;
    }
    run_.seconds = std::max(run_.seconds, earlier_seconds_ + seconds);
  }

  void take_timeline_event(const std::string& kind, int64_t version, const Json& event) {
    const auto add = [&](RunEvent::Kind as, std::string text) {
      run_.timeline.push_back({as, run_.seconds, version, std::move(text)});
    };
    if (kind == "checkpoint") {
      add(RunEvent::Kind::checkpoint, "checkpoint of " + byte_size(event.at("bytes")));
    } else if (kind == "fault") {
      add(RunEvent::Kind::fault,
          fmt::format("{} {} on {} {}", event.value("role", ""), event.value("index", 0),
                      event.value("host", ""), event.value("cause", "")));
    } else if (kind == "rollback") {
      forget_after(version);
      add(RunEvent::Kind::rollback, "went on from version " + with_commas(version));
    } else if (kind == "start") {
      add(RunEvent::Kind::other, "started with " + counted(event.at("servers"), "shard"));
      run_.higher_is_better = event.value("higher_is_better", std::map<std::string, bool>());
    } else if (kind == "early_stop") {
      add(RunEvent::Kind::other, "stopped early");
    } else if (kind == "finish") {
      add(RunEvent::Kind::other, event.at("status"));
    }
  }

  void forget_after(int64_t version) {
    const auto is_later = [&](const ChartPoint& point) {
      return point[0] > static_cast<double>(version);
    };
    std::erase_if(run_.loss, is_later);
    std::erase_if(run_.epoch_loss, is_later);
    std::erase_if(run_.learning_rate, is_later);
    evaluations_.erase(evaluations_.upper_bound(version), evaluations_.end());
    breakdowns_.erase(breakdowns_.upper_bound(version), breakdowns_.end());
  }

  bool take_breakdown(const Json& event) {
    try {
      const std::vector<std::string> classes = event.at("classes");
      Breakdown parsed;
      event.at("confusion").get_to(parsed.confusion);
      const auto fits_classes = [&](const auto& row) { return row.size() == classes.size(); };
      const bool is_valid = fits_classes(parsed.confusion) &&
                            std::ranges::all_of(parsed.confusion, fits_classes) &&
                            read_rows(event, "roc", parsed.roc) &&
                            read_rows(event, "precision_recall", parsed.precision_recall) &&
                            read_rows(event, "calibration", parsed.calibration) &&
                            read_rows(event, "residual_histogram", parsed.residual_histogram) &&
                            read_rows(event, "residual_bands", parsed.residual_bands) &&
                            read_rows(event, "residual_sample", parsed.residual_sample);
      if (!is_valid) return false;
      run_.breakdowns.push_back({event.value("task", ""), std::move(parsed), classes});
      return true;
    } catch (const Json::exception&) {
      return false;
    }
  }

  RecordedRun& run_;
  std::map<int64_t, RecordedEvaluation> evaluations_;
  /// By version, each target's `breakdown` event as JSON text, which is far smaller than a parsed
  /// tree.
  std::map<int64_t, std::vector<std::string>> breakdowns_;
  double command_began_ = 0;    // When the latest `edl train` began, in seconds since 1970.
  double earlier_seconds_ = 0;  // How long the commands before it ran.
};

std::string text_at(const Json& object, const char* key) {
  const Json value = object.is_object() ? object.value(key, Json()) : Json();
  return value.is_string() ? value.get<std::string>() : "";
}

void add_settings(const config::Node& table, const std::string& prefix, RecordedRun& run) {
  for (const config::Node& entry : table.children) {
    if (entry.kind == config::Node::Kind::table) {
      add_settings(entry, prefix + entry.name + '.', run);
    } else {
      run.settings.emplace_back(prefix + entry.name, config::to_inline_toml(entry));
    }
  }
}

}  // namespace

std::optional<std::string> RecordedRun::setting(const std::string& key) const {
  for (const auto& [dotted, value] : settings) {
    if (dotted == key) return value;
  }
  return std::nullopt;
}

std::string RecordedRun::setting_text(const std::string& key) const {
  const std::string value = setting(key).value_or("");
  return value.starts_with('"') ? config::parse_value(value).text : value;
}

RecordedRun read_recorded_run(const std::string& run) {
  const std::unique_ptr<FileSystem> files = make_disk_file_system();
  const std::string job = run + "/job.toml";
  RecordedRun history{.name = short_path(run),
                      .job = files->exists(job) ? files->read_text(job) : ""};

  try {
    add_settings(config::parse_toml(history.job, job), "", history);
  } catch (const UserError&) {
    history.settings.clear();  // The page still shows the damaged job's text.
  }

  const std::string events = run + "/metrics.jsonl";
  std::ifstream lines(events);
  if (!lines && files->exists(events)) throw_errno("cannot read", events);
  EventReader reader(history);
  for (std::string line; std::getline(lines, line);) reader.read(line);
  // The run's result is its newest checkpoint, or its best one if the job uses early stopping.
  const std::optional<Manifest> result = result_manifest(*files, run + "/checkpoints");
  if (result && result->state.version < history.version && result_is_best(*result)) {
    history.early_stopping_version = result->state.version;
  }
  if (result) {
    history.best_version = result->state.best_version;
    // Identifies the validation data that the scores come from.
    history.validation_fingerprint = result->state.validation_fingerprint;
  }
  reader.finish();

  const Json outcome = recorded_outcome(run);  // Empty while the run is live, and after a kill.
  history.status = text_at(outcome, "status");
  if (history.status.empty()) history.status = is_in_use(run) ? "running" : "interrupted";
  history.error = text_at(outcome.value("error", Json()), "message");
  history.weights_digest = result ? result->weights_digest : text_at(outcome, "weights_digest");
  history.records_per_second = number_at(outcome, "records_per_second");
  return history;
}

}  // namespace edl
