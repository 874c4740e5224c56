// The HTML report's charts of the loss, the metrics and the learning rate during training. A
// model version is the number of steps trained.
#include <algorithm>

#include "cli/report/chart.h"
#include "cli/report/html.h"
#include "cli/report/sections.h"

namespace edl {
namespace {

/// The x axis. It counts epochs, which make runs with different minibatch sizes comparable, unless
/// some run has yet to finish its first epoch. Then it counts model versions.
class TrainingAxis {
 public:
  explicit TrainingAxis(Runs runs)
      : in_epochs_(std::ranges::all_of(
            runs, [](const RecordedRun& run) { return run.steps_per_epoch || run.loss.empty(); })) {
  }

  [[nodiscard]] Chart chart(std::string title) const {
    return {.title = std::move(title),
            .x = {.title = in_epochs_ ? "epoch" : "model version",
                  .must_include = {0},
                  .has_integer_ticks = true}};
  }

  /// `by_version` has model versions as x.
  [[nodiscard]] ChartLine line(const RecordedRun& run, size_t run_index, Curve by_version) const {
    for (ChartPoint& point : by_version)
      point[0] /= in_epochs_ ? run.steps_per_epoch.value_or(1) : 1;
    return {
        .label = run.name, .style = css_class_of_run(run_index), .points = std::move(by_version)};
  }

  [[nodiscard]] ChartLine validation(const RecordedRun& run, size_t run_index,
                                     const std::string& metric) const {
    if (!run.validation.contains(metric)) return {};
    const Curve& scores = run.validation.at(metric);
    ChartLine drawn = line(run, run_index, scores);
    for (size_t at = 0; at < scores.size() && run.best_version; ++at) {
      if (scores[at][0] == static_cast<double>(*run.best_version)) drawn.best = drawn.points[at];
    }
    return drawn;
  }

 private:
  bool in_epochs_;
};

std::string loss_chart(Runs runs, const TrainingAxis& axis) {
  // A run with fewer epochs plots every loss that it logged, instead of one point per epoch.
  constexpr size_t enough_epochs = 8;
  Chart chart = axis.chart("Loss");
  chart.y.may_be_logarithmic = true;
  const bool is_alone = runs.size() == 1;
  // Styles are CSS classes. `run0` and `run1` are colours: a lone run uses one for each curve.
  const std::string training_style = is_alone ? "run1 training" : "training";
  chart.legend = {{"training", training_style}};
  if (std::ranges::any_of(runs, [](const auto& run) { return run.evaluation.has_value(); })) {
    chart.legend.push_back({"validation", is_alone ? "run0" : ""});
  }
  for (size_t run_index = 0; run_index < runs.size(); ++run_index) {
    const RecordedRun& run = runs[run_index];
    ChartLine training = axis.line(
        run, run_index, run.epoch_loss.size() >= enough_epochs ? run.epoch_loss : run.loss);
    training.label += ", training";
    training.style = is_alone ? training_style : training.style + ' ' + training_style;
    chart.lines.push_back(std::move(training));
    chart.lines.push_back(axis.validation(run, run_index, "loss"));
  }
  return draw(chart);
}

/// Returns an empty string unless some run's learning rate changes.
std::string learning_rate_chart(Runs runs, const TrainingAxis& axis) {
  Chart chart = axis.chart("Learning rate");
  chart.y.must_include = {0};
  bool changes = false;
  for (size_t run_index = 0; run_index < runs.size(); ++run_index) {
    const Curve& rates = runs[run_index].learning_rate;
    changes |= std::ranges::any_of(rates, [&](const auto& at) { return at[1] != rates[0][1]; });
    chart.lines.push_back(axis.line(runs[run_index], run_index, rates));
  }
  return changes ? draw(chart) : "";
}

/// Names the metric that chose the best checkpoints, if all the runs agree on it.
std::string best_caption(Runs runs) {
  const auto monitor_of = [](const RecordedRun& run) {
    return run.setting_text("evaluation.monitor");
  };
  const std::string monitor = monitor_of(runs[0]);
  const bool is_shared =
      !monitor.empty() && std::ranges::count(runs, monitor, monitor_of) == std::ssize(runs);
  return is_shared ? "the best checkpoint, by validation " + monitor : "the best checkpoint";
}

}  // namespace

std::string training_charts(Runs runs) {
  const TrainingAxis axis(runs);
  std::vector<std::string> charts = {loss_chart(runs, axis)};
  for (const std::string& name : metric_names(runs)) {
    if (name == "loss") continue;
    Chart chart = axis.chart("Validation " + name);
    for (size_t run_index = 0; run_index < runs.size(); ++run_index) {
      chart.lines.push_back(axis.validation(runs[run_index], run_index, name));
    }
    charts.push_back(draw(chart));
  }
  charts.push_back(learning_rate_chart(runs, axis));

  const std::string grid = chart_grid(charts);
  if (grid.empty()) return remark("No step has been recorded, so there are no curves.");
  std::string legend = run_legend(runs);
  if (std::ranges::any_of(runs, [](const auto& run) { return run.best_version.has_value(); })) {
    // The charts mark each run's best checkpoint with a ring.
    legend += element_with_class(
        "span", "named", element_with_class("i", "ring", "") + html_escaped(best_caption(runs)));
  }
  return (legend.empty() ? "" : element_with_class("p", "legend", legend)) + grid;
}

}  // namespace edl
