// Line charts, in SVG. The page's style sheet gives the classes their colours.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/report/recorded_run.h"

namespace edl {

struct ChartLine {
  std::string label;
  size_t run = 0;  // Chooses the colour.
  Curve points;
};

struct Chart {
  std::string title;
  std::string x_title;
  std::vector<ChartLine> lines;
  bool from_zero = false;  // The y axis starts at 0. The x axis always does.
  bool counts = false;     // The values are whole numbers, drawn as a staircase.
  double width = 360;
  double x_end = 0;                   // The x axis reaches at least this far.
  std::span<const RunEvent> moments;  // Drawn as vertical marks at their `seconds`.
};

/// A `<figure>`, or nothing when there is nothing to draw.
std::string draw(const Chart& chart);

/// The CSS classes that colour a run's curves and a moment's mark.
std::string class_of_run(size_t run);
std::string class_of(RunEvent::Kind kind);

}  // namespace edl
