// Charts, in SVG. The page's style sheet gives the classes their colours.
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
  /// A `line` has dots while its points are few, and a `curve` never has. An `area` is an outline.
  enum class Form : uint8_t { line, curve, steps, scatter, area };

  std::string label;
  std::string style;  // CSS classes.
  Curve points;
  Form form = Form::line;
  std::optional<ChartPoint> best;  // Gets a ring.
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
  std::set<double> levels;             // Each gets a horizontal guide. `y` must cover them.
  std::span<const RunEvent> timeline;  // Drawn as vertical marks at their `seconds`.
};

/// A `<figure>`, or nothing when there is nothing to draw.
std::string draw(const Chart& chart);

/// Lays figures out in rows. Nothing when all are empty.
std::string chart_grid(const std::vector<std::string>& figures);

/// The runs' names in their colours. Nothing for a single run.
std::string run_legend(std::span<const RecordedRun> runs);

/// The CSS classes that colour a run's curves and an event's mark.
std::string class_of_run(size_t run);
std::string class_of(RunEvent::Kind kind);

}  // namespace edl
