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
  bool from_zero = false;  // The y axis. The x axis always is.
  bool counts = false;     // Whole numbers, each of which holds until the next.
  double width = 360;
  double x_end = 0;                    // At least.
  std::span<const RunMoment> moments;  // Marked at their seconds.
};

/// A `<figure>`, or nothing when there is nothing to draw.
std::string draw(const Chart& chart);

/// The classes that colour things.
std::string class_of_run(size_t run);
std::string class_of(RunMoment::Kind kind);

}  // namespace edl
