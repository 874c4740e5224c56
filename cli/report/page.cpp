#include "cli/report/page.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include <fmt/core.h>

#include "cli/report/chart.h"
#include "cli/report/html.h"
#include "cli/report/page_style.h"
#include "cli/terminal/formatting.h"
#include "core/base/text.h"

namespace edl {
namespace {

using Runs = std::span<const RecordedRun>;

constexpr size_t most_listed_moments = 200;
constexpr double page_width = 1140;

std::string cell(const std::string& text) { return element("td", html_text(text)); }
std::string heading(const std::string& text) { return element("th", html_text(text)); }

std::string coloured(const std::string& text, const std::string& colour) {
  return element("span", html_text(text), fmt::format(R"(class="key {}")", colour));
}

std::string table_of(const std::string& headings, const std::string& rows, const char* name) {
  const std::string table =
      element("table", element("thead", element("tr", headings)) + element("tbody", rows),
              fmt::format(R"(class="{}")", name));
  return element("div", table, R"(class="scroll")") + '\n';
}

std::vector<std::string> metric_names(Runs runs) {
  std::vector<std::string> names;
  for (const RecordedRun& run : runs) {
    for (const auto& [name, value] : run.metrics) {
      if (std::ranges::find(names, name) == names.end()) names.push_back(name);
    }
  }
  return names;
}

int64_t fault_count(const RecordedRun& run) {
  return std::ranges::count(run.moments, RunEvent::Kind::fault, &RunEvent::kind);
}

std::string version_text(const RecordedRun& run) {
  if (!run.earlier_result) return with_commas(run.version);
  return fmt::format("{} (best of {})", with_commas(*run.earlier_result), with_commas(run.version));
}

std::string overview(Runs runs) {
  const std::vector<std::string> metrics = metric_names(runs);
  std::string headings = heading("run") + heading("status") + heading("version");
  for (const std::string& name : metrics) headings += heading(name);
  headings +=
      heading("time") + heading("records/s") + heading("faults") + heading("weights digest");

  std::string rows;
  for (size_t index = 0; const RecordedRun& run : runs) {
    std::string row = element("td", coloured(run.name, class_of_run(index++))) + cell(run.status) +
                      cell(version_text(run));
    for (const std::string& name : metrics) {
      const auto found = std::ranges::find(run.metrics, name, &MetricValues::value_type::first);
      row += cell(found == run.metrics.end() ? "" : metric_text(found->second));
    }
    constexpr size_t digest_letters = 12;
    row += cell(duration_text(run.seconds)) +
           cell(run.records_per_second ? rate_text(*run.records_per_second) : "") +
           cell(with_commas(fault_count(run))) + cell(run.weights_digest.substr(0, digest_letters));
    rows += element("tr", row) + '\n';
  }
  return table_of(headings, rows, "overview");
}

template <typename Choose>
std::string compare(Runs runs, Chart chart, const Choose& curve_of) {
  for (const RecordedRun& run : runs) {
    chart.lines.push_back({run.name, chart.lines.size(), std::invoke(curve_of, run)});
  }
  return draw(chart);
}

std::string curves(Runs runs) {
  const std::string version = "model version";
  std::string charts = compare(runs, {"Training loss", version}, &RecordedRun::loss);
  for (const std::string& name : metric_names(runs)) {
    charts += compare(runs, {"Validation " + name, version}, [&](const RecordedRun& run) {
      return run.validation.contains(name) ? run.validation.at(name) : Curve();
    });
  }
  charts += compare(runs, {.title = "Learning rate", .x_title = version, .from_zero = true},
                    &RecordedRun::learning_rate);
  charts += compare(runs, {.title = "Records per second", .x_title = "seconds", .from_zero = true},
                    &RecordedRun::rate);
  charts +=
      compare(runs, {.title = "ROC curve: true positive rate", .x_title = "false positive rate"},
              &RecordedRun::roc);
  if (charts.empty()) return element("p", "No step has been recorded, so there are no curves.");
  return element("div", charts, R"(class="charts")");
}

std::string timeline(const RecordedRun& run, size_t index) {
  const std::string chart = draw({.title = "Live workers",
                                  .x_title = "seconds",
                                  .lines = {{run.name, index, run.workers}},
                                  .from_zero = true,
                                  .counts = true,
                                  .width = page_width,
                                  .x_end = run.seconds,
                                  .moments = run.moments});
  if (chart.empty()) return "";
  return chart + element("p", coloured("fault", "fault") + " " + coloured("rollback", "rollback") +
                                  " " + coloured("checkpoint", "checkpoint"));
}

std::string event_list(const RecordedRun& run) {
  std::vector<RunEvent> listed = run.moments;
  if (listed.size() > most_listed_moments) {
    std::erase_if(listed, [](const auto& at) { return at.kind == RunEvent::Kind::checkpoint; });
  }
  std::string rows;
  for (const RunEvent& moment :
       std::span(listed).last(std::min(listed.size(), most_listed_moments))) {
    const std::string text =
        element("td", html_text(moment.text), fmt::format(R"(class="{}")", class_of(moment.kind)));
    rows += element("tr", cell(fmt::format("{:.1f}", moment.seconds)) +
                              cell(with_commas(moment.version)) + text) +
            '\n';
  }
  std::string list =
      table_of(heading("seconds") + heading("version") + heading("event"), rows, "events");
  if (run.moments.size() > most_listed_moments) {
    list +=
        element("p", "Checkpoints and the earliest events are left out; metrics.jsonl has all.");
  }
  return element("details", element("summary", "Events") + list,
                 fault_count(run) > 0 ? "open" : "");
}

std::string confusion_matrix(const RecordedRun& run) {
  if (run.classes.empty()) return "";
  std::string headings = heading("true \\ predicted");
  std::string rows;
  for (size_t truth = 0; truth < run.classes.size(); ++truth) {
    const std::vector<double>& weights = run.confusion[truth];
    const double total = std::reduce(weights.begin(), weights.end());
    std::string row = heading(run.classes[truth]);
    headings += row;
    for (size_t guess = 0; guess < weights.size(); ++guess) {
      const double shade = total > 0 ? 0.6 * weights[guess] / total : 0;
      row += element("td", fmt::format("{:.10g}", std::round(weights[guess] * 100) / 100),
                     fmt::format(R"css(style="background: rgb({} / {:.2f})")css",
                                 guess == truth ? "0 114 178" : "213 94 0", shade));
    }
    rows += element("tr", row) + '\n';
  }
  const std::string caption =
      fmt::format("Confusion matrix of the {} evaluation", run.earlier_result ? "best" : "last");
  return element("figure", element("figcaption", caption) + table_of(headings, rows, "confusion"));
}

std::string run_section(const RecordedRun& run, size_t index) {
  std::string html = element("h2", coloured(run.name, class_of_run(index)));
  if (!run.error.empty()) html += element("p", html_text(run.error), R"(class="fault")");
  html += timeline(run, index) + event_list(run) + confusion_matrix(run);
  html += element("details", element("summary", "Job") + element("pre", html_text(run.job)));
  return element("section", html) + '\n';
}

}  // namespace

std::string report_page(Runs runs) {
  const std::string title =
      html_text("edl: " + (runs.size() == 1 ? runs[0].name : counted(std::ssize(runs), "run")));
  std::string body = element("h1", title) + overview(runs) + element("h2", "Curves") + curves(runs);
  for (size_t index = 0; index < runs.size(); ++index) body += run_section(runs[index], index);
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{}</title>
<style>{}</style>
</head>
<body>
{}</body>
</html>
)",
                     title, page_style, body);
}

}  // namespace edl
