// The HTML report's charts of validation errors: ROC, precision and recall, calibration and
// residuals. They are drawn from the `Breakdown` of errors that each training run recorded.
// Strings such as "guide", "run0" and "beside" are CSS classes. A chart without points is drawn as
// an empty string. Each prediction task has its own charts; a job without [task] tables has one
// task, whose name is empty.
#include <algorithm>

#include "cli/report/chart.h"
#include "cli/report/html.h"
#include "cli/report/sections.h"
#include "core/base/mapped.h"

namespace edl {
namespace {

/// A run's errors on one prediction task. They are empty if the run lacks that task.
struct RunErrors : RecordedBreakdown {
  std::string name;          // The run's name.
  bool has_weights = false;  // Whether its records were weighted.
};
using RunsErrors = std::span<const RunErrors>;

/// The curve whose points are columns `x` and `y` of `rows`.
template <size_t Width>
Curve columns_of(const NumberRows<Width>& rows, size_t x = 0, size_t y = 1) {
  Curve points;
  for (const auto& row : rows) points.push_back({row.at(x), row.at(y)});
  return points;
}

/// Adds a line for each run, of the points that `points_of` makes from its breakdown.
template <typename Points>
void add_lines(Chart& chart, RunsErrors runs, ChartLine::Form form, const Points& points_of) {
  for (size_t index = 0; const RunErrors& run : runs) {
    chart.lines.push_back({.label = run.name,
                           .style = css_class_of_run(index++),
                           .points = points_of(run.breakdown),
                           .form = form});
  }
}

std::string roc_chart(RunsErrors runs) {
  Chart chart{.title = "ROC curve",
              .x = {.title = "false positive rate", .must_include = {0, 1}},
              .y = {.title = "true positive rate", .must_include = {0, 1}},
              .legend = {{"constant predictor", "guide"}},
              .diagonal = true};
  add_lines(chart, runs, ChartLine::Form::curve, [](const Breakdown& of) { return of.roc; });
  return draw(chart);
}

std::string precision_recall_chart(RunsErrors runs) {
  Chart chart{.title = "Precision and recall",
              .x = {.title = "recall", .must_include = {0, 1}},
              .y = {.title = "precision", .must_include = {0, 1}},
              .legend = {{"constant predictor", "guide"}}};
  // The curve is a staircase: each point's precision extends back to the previous point's recall.
  add_lines(chart, runs, ChartLine::Form::curve, [](const Breakdown& of) {
    Curve steps;
    for (const auto& [recall, precision, threshold] : of.precision_recall) {
      steps.push_back({steps.empty() ? 0 : steps.back()[0], precision});
      steps.push_back({recall, precision});
    }
    return steps;
  });
  // A constant predictor's precision is the share of positive records.
  for (const RunErrors& run : runs) {
    if (run.classes.size() != 2) continue;
    const auto& weights = run.breakdown.confusion;  // [true class][predicted class]
    const double positive = weights[1][0] + weights[1][1];
    const double share = positive / (positive + weights[0][0] + weights[0][1]);
    if (share > 0 && share <= 1) chart.horizontal_guides.insert(share);
  }
  return draw(chart);
}

std::string threshold_chart(const RunErrors& run) {
  const NumberRows<3>& rows = run.breakdown.precision_recall;  // (recall, precision, threshold)
  const auto form = ChartLine::Form::curve;
  return draw(
      {.title = "Choosing a threshold",
       .x = {.title = run.task.empty() ? "predict.threshold" : "threshold", .must_include = {0, 1}},
       .y = {.must_include = {0, 1}},
       .lines = {{"precision", "run0", columns_of(rows, 2, 1), form},
                 {"recall", "run1", columns_of(rows, 2, 0), form}},
       .legend = {{"precision", "run0"}, {"recall", "run1"}}});
}

std::string calibration_chart(RunsErrors runs) {
  const bool is_binary =
      std::ranges::any_of(runs, [](const RunErrors& run) { return run.classes.size() == 2; });
  Chart chart{
      .title = "Calibration",
      .x = {.title = is_binary ? "predicted probability" : "probability of the predicted class",
            .must_include = {is_binary ? 0.0 : 1.0}},
      .y = {.title = is_binary ? "share that is positive" : "share that is right",
            .must_include = {is_binary ? 0.0 : 1.0}},
      .legend = {{"calibrated", "guide"}},
      .diagonal = true};
  // A row of `calibration` begins with a bin's mean probability and its observed frequency.
  add_lines(chart, runs, ChartLine::Form::line,
            [](const Breakdown& of) { return columns_of(of.calibration); });
  return draw(chart);
}

std::string prediction_chart(const RunErrors& run) {
  Curve points = run.breakdown.residual_sample;  // (prediction, label - prediction)
  for (auto& [prediction, y] : points) y += prediction;
  return draw({.title = "Label against prediction",
               .x = {.title = "prediction"},
               .y = {.title = "label"},
               .lines = {{run.name, "run0", points, ChartLine::Form::scatter}},
               .legend = {{"exact", "guide"}},
               .diagonal = true});
}

std::string residual_chart(RunsErrors runs) {
  const bool lone_run = runs.size() == 1;
  Chart chart{
      .title = "Residuals by prediction",
      .x = {.title = "prediction"},
      .y = {.title = "label − prediction", .must_include = {0}},
      .legend = {{"mean", lone_run ? "run0" : ""}, {"middle 80%", lone_run ? "run0 area" : "area"}},
      .horizontal_guides = {0}};
  // A row of `residual_bands` is (mean prediction, mean residual, 10th percentile, 90th).
  add_lines(chart, runs, ChartLine::Form::area, [](const Breakdown& of) {
    Curve outline = columns_of(of.residual_bands, 0, 2);
    const Curve upper = columns_of(of.residual_bands, 0, 3);
    outline.insert(outline.end(), upper.rbegin(), upper.rend());
    return outline;
  });
  add_lines(chart, runs, ChartLine::Form::line,
            [](const Breakdown& of) { return columns_of(of.residual_bands); });
  return draw(chart);
}

// Heights are scaled to the first run's bin width, so that every run's outline has the same area.
std::string residual_histogram_chart(RunsErrors runs) {
  Chart chart{.title = "Spread of the residuals",
              .x = {.title = "label − prediction"},
              .y = {.title = "% of the records", .must_include = {0}}};
  std::optional<double> first_width;
  const auto outline_of = [&](const Breakdown& of) {
    Curve outline;
    for (const auto& [low, high, share] : of.residual_histogram) {
      if (high <= low) continue;
      if (!first_width) first_width = high - low;
      const double height = 100 * std::clamp(share * *first_width / (high - low), 0.0, 1e9);
      if (outline.empty()) outline.push_back({low, 0});
      outline.insert(outline.end(), {{low, height}, {high, height}});
    }
    if (!outline.empty()) outline.push_back({outline.back()[0], 0});
    return outline;
  };
  add_lines(chart, runs, ChartLine::Form::area, outline_of);
  add_lines(chart, runs, ChartLine::Form::curve, outline_of);
  return draw(chart);
}

std::string charts_of_task(Runs recorded, const std::string& task) {
  const std::vector<RunErrors> runs = mapped(recorded, [&](const RecordedRun& run) {
    const auto found = std::ranges::find(run.breakdowns, task, &RecordedBreakdown::task);
    return RunErrors{found == run.breakdowns.end() ? RecordedBreakdown() : *found, run.name,
                     run.setting("data.weight").has_value()};
  });
  const bool lone_run = runs.size() == 1;
  std::string html = chart_grid({roc_chart(runs), precision_recall_chart(runs),
                                 lone_run ? threshold_chart(runs[0]) : "", calibration_chart(runs),
                                 lone_run ? prediction_chart(runs[0]) : "", residual_chart(runs),
                                 residual_histogram_chart(runs)});
  if (lone_run) {
    html += class_tables(runs[0], runs[0].has_weights);
    return html.empty() ? "" : element_with_class("div", "beside", html);
  }
  if (!html.empty()) html = element_with_class("p", "legend", run_legend(recorded)) + html;
  for (size_t index = 0; index < runs.size(); ++index) {
    if (runs[index].classes.empty()) continue;
    html += collapsible(
        coloured(runs[index].name, css_class_of_run(index)) + " by class",
        element_with_class("div", "beside", class_tables(runs[index], runs[index].has_weights)));
  }
  return html;
}

}  // namespace

std::string error_charts(Runs runs) {
  constexpr size_t most_open_tasks = 4;  // With more tasks, each task's charts start collapsed.
  std::vector<std::string> tasks;
  for (const RecordedRun& run : runs) {
    for (const RecordedBreakdown& errors : run.breakdowns) {
      if (std::ranges::count(tasks, errors.task) == 0) tasks.push_back(errors.task);
    }
  }
  std::string html;
  for (const std::string& task : tasks) {
    const std::string charts = charts_of_task(runs, task);
    if (task.empty() || charts.empty()) {
      html += charts;
    } else {
      html += tasks.size() > most_open_tasks ? collapsible(html_escaped(task), charts)
                                             : element("h3", html_escaped(task)) + charts;
    }
  }
  return html;
}

}  // namespace edl
