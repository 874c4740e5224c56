// Draws the charts of the HTML report on training runs, as SVG. The page's style sheet gives the
// CSS classes their colours.
#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "cli/report/chart_axis.h"
#include "cli/report/recorded_run.h"

namespace edl {

struct ChartLine {
  /// A `line` gets dots if its points are few. A `curve` gets a dot only for a lone point. An
  /// `area` is a filled shape, whose outline is the points. `steps` is a staircase.
  enum class Form : uint8_t { line, curve, steps, scatter, area };

  std::string label;
  std::string style;  // CSS classes.
  Curve points;
  Form form = Form::line;
  std::optional<ChartPoint> best;  // This point is circled.
};

struct LegendEntry {
  std::string label;
  std::string style;
};

struct Chart {
  std::string title;
  ChartScale x;
  ChartScale y;
  std::vector<ChartLine> lines;
  std::vector<LegendEntry> legend;
  bool diagonal = false;               // Both axes get the same range, and a guide along y = x.
  std::set<double> horizontal_guides;  // The y values of horizontal guides, within `y`'s range.
  std::span<const RunEvent> timeline;  // Each is a vertical mark at its time.
};

/// Returns a `<figure>`, or an empty string when there is nothing to draw.
std::string draw(const Chart& chart);

/// Lays figures out in rows. Returns an empty string when all the figures are empty.
std::string chart_grid(const std::vector<std::string>& figures);

/// The runs' names in their colours. Empty for a single run.
std::string run_legend(std::span<const RecordedRun> runs);

/// The CSS classes that colour a run's curves and an event's mark.
std::string css_class_of_run(size_t run);
std::string class_of(RunEvent::Kind kind);

}  // namespace edl
