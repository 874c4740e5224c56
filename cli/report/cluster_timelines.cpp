// The HTML report's timeline of each training run. A timeline starts collapsed unless its run had a
// fault, a rollback or a change of worker count.
#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/core.h>

#include "cli/report/chart.h"
#include "cli/report/html.h"
#include "cli/report/sections.h"
#include "cli/terminal/formatting.h"
#include "core/base/text.h"

namespace edl {
namespace {

constexpr size_t most_listed_events = 200;

std::string timeline_charts(const RecordedRun& run, size_t index) {
  const ChartScale time{.title = "seconds", .must_include = {0, run.seconds}};
  const std::string style = css_class_of_run(index);
  return chart_grid(
      {draw({.title = "Live workers",
             .x = time,
             .y = {.must_include = {0}, .has_integer_ticks = true},
             .lines = {{run.name, style, run.workers, ChartLine::Form::steps}},
             // Each legend entry is a label and a CSS class.
             .legend = {{"fault", "fault"}, {"rollback", "rollback"}, {"checkpoint", "checkpoint"}},
             .timeline = run.timeline}),
       draw({.title = "Records per second",
             .x = time,
             .y = {.must_include = {0}},
             .lines = {{run.name, style, run.throughput}}})});
}

std::string event_list(const RecordedRun& run) {
  const auto is_checkpoint = [](const RunEvent& event) {
    return event.kind == RunEvent::Kind::checkpoint;
  };
  constexpr int64_t most_listed_checkpoints = 10;
  std::vector<RunEvent> listed = run.timeline;
  std::string remarks;
  if (std::ranges::count_if(listed, is_checkpoint) > most_listed_checkpoints) {
    std::erase_if(listed, is_checkpoint);
    remarks = "Checkpoints are left out. ";
  }
  if (listed.size() > most_listed_events) {
    listed.erase(listed.begin(), listed.end() - most_listed_events);
    remarks += "The earliest events are left out. ";
  }
  std::string rows;
  for (const RunEvent& event : listed) {
    rows += element("tr",
                    cell(fmt::format("{:.1f}", event.seconds)) + cell(with_commas(event.version)) +
                        element_with_class("td", class_of(event.kind), html_escaped(event.text))) +
            '\n';
  }
  return table_of(heading("seconds") + heading("version") + heading("event"), rows, "events") +
         (remarks.empty() ? "" : remark(remarks + "metrics.jsonl has every event."));
}

/// The distinct counts of live workers, ignoring the rise while the first workers were joining.
std::set<double> worker_counts(const RecordedRun& run) {
  constexpr double joining_seconds = 5;
  std::set<double> counts;
  double previous = 0;
  bool is_joining = true;
  // `run.workers` is a curve of [seconds, live workers] points.
  for (const auto& [seconds, workers] : run.workers) {
    is_joining = is_joining && seconds < run.workers[0][0] + joining_seconds && workers >= previous;
    if (is_joining) counts.clear();
    counts.insert(previous = workers);
  }
  return counts;
}

std::string timeline(const RecordedRun& run, size_t index, bool is_only_run) {
  const int64_t faults = std::ranges::count(run.timeline, RunEvent::Kind::fault, &RunEvent::kind);
  const int64_t rollbacks =
      std::ranges::count(run.timeline, RunEvent::Kind::rollback, &RunEvent::kind);
  const std::set<double> workers = worker_counts(run);

  std::string summary = is_only_run ? "" : coloured(run.name, css_class_of_run(index)) + ' ';
  summary +=
      faults == 0 ? "no faults" : element_with_class("span", "fault", counted(faults, "fault"));
  if (rollbacks > 0) summary += ", " + counted(rollbacks, "rollback");
  if (workers.size() == 1) summary += ", " + counted(std::llround(*workers.begin()), "worker");
  if (workers.size() > 1) {
    summary += fmt::format(", {} to {} workers", *workers.begin(), *workers.rbegin());
  }
  if (run.records_per_second) summary += ", " + rate_text(*run.records_per_second) + " records/s";
  const bool starts_open = faults > 0 || rollbacks > 0 || workers.size() > 1;
  return collapsible(summary, timeline_charts(run, index) + event_list(run), starts_open);
}

}  // namespace

std::string cluster_timelines(Runs runs) {
  std::string html;
  for (size_t index = 0; index < runs.size(); ++index) {
    html += timeline(runs[index], index, runs.size() == 1);
  }
  return element_with_class("div", "timelines", html);
}

}  // namespace edl
