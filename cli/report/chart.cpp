#include "cli/report/chart.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include <fmt/core.h>

#include "cli/report/html.h"
#include "cli/terminal/formatting.h"
#include "core/base/text.h"

namespace edl {
namespace {

constexpr double chart_height = 230;
constexpr double plot_left = 52;
constexpr double plot_top = 12;
constexpr double plot_bottom = chart_height - 38;
constexpr double right_margin = 18;
constexpr size_t most_points = 600;
constexpr size_t most_dots = 40;
constexpr size_t run_colours = 8;

/// Maps a range of values to pixels, after widening the range to round ticks.
class ChartAxis {
 public:
  ChartAxis(ChartPoint range, ChartPoint pixels, bool whole) : pixels_(pixels) {
    constexpr double wanted_ticks = 5;
    constexpr double flat = 1e-6;
    auto [low, high] = range;
    if (high - low <= flat * std::abs(high) + std::numeric_limits<float>::min()) {
      const double room = high == 0 ? 1 : std::abs(high) / 10;
      low -= low == 0 ? 0 : room;
      high += room;
    }
    const double rough = (high - low) / wanted_ticks;
    const double power = std::pow(10, std::floor(std::log10(rough)));
    for (const double multiple : {10, 5, 2, 1}) {
      if (multiple * power >= rough) step_ = multiple * power;
    }
    if (whole) step_ = std::max(step_, 1.0);
    first_ = std::llround(std::floor(low / step_));
    last_ = std::llround(std::ceil(high / step_));
  }

  [[nodiscard]] double pixel(double value) const {
    const double share =
        ((value / step_) - static_cast<double>(first_)) / static_cast<double>(last_ - first_);
    return pixels_[0] + (share * (pixels_[1] - pixels_[0]));
  }

  [[nodiscard]] std::vector<double> ticks() const {
    std::vector<double> values;
    for (int64_t i = first_; i <= last_; ++i) values.push_back(static_cast<double>(i) * step_);
    return values;
  }

 private:
  ChartPoint pixels_;
  double step_ = 1;
  int64_t first_ = 0;  // The first and last ticks, in multiples of `step_`.
  int64_t last_ = 1;
};

std::string tick_text(double value) {
  const double size = std::abs(value);
  if (size >= 1e6 && size < 1e9) return fmt::format("{:.6g}M", value / 1e6);
  if (size >= 1e3 && size < 1e6) return fmt::format("{:.6g}k", value / 1e3);
  return fmt::format("{:.6g}", value);
}

/// Averages neighbouring points, so that a week's run makes no larger page than an hour's.
Curve thinned(const Curve& points) {
  const size_t group = (points.size() + most_points - 1) / most_points;
  Curve means;
  for (size_t first = 0; first < points.size(); first += group) {
    const auto part = std::span(points).subspan(first, std::min(group, points.size() - first));
    ChartPoint& mean = means.emplace_back();
    const auto count = static_cast<double>(part.size());
    for (const auto& [x, y] : part) mean = {mean[0] + (x / count), mean[1] + (y / count)};
  }
  return means;
}

class Plot {
 public:
  Plot(const Chart& chart, ChartPoint x_range, ChartPoint y_range)
      : chart_(chart),
        x_(x_range, {plot_left, chart.width - right_margin}, chart.x_title == "model version"),
        y_(y_range, {plot_bottom, plot_top}, chart.counts) {}

  [[nodiscard]] std::string axes() const {
    std::string svg;
    for (const double tick : y_.ticks()) {
      svg += fmt::format(R"(<path class="grid" d="M{} {:.1f}H{}"/>)", plot_left, y_.pixel(tick),
                         chart_.width - right_margin);
      svg += label(tick_text(tick), {plot_left - 6, y_.pixel(tick) + 4}, "end");
    }
    for (const double tick : x_.ticks()) {
      svg += label(tick_text(tick), {x_.pixel(tick), plot_bottom + 16}, "middle");
    }
    return svg +
           label(chart_.x_title, {(plot_left + chart_.width) / 2, chart_height - 4}, "middle");
  }

  [[nodiscard]] std::string line(const ChartLine& line) const {
    if (line.points.empty()) return "";
    std::string path;
    std::string dots;
    for (const auto& [x, y] : thinned(line.points)) {
      const char* move = chart_.counts ? "H{:.1f}V{:.1f}" : "L{:.1f} {:.1f}";
      path += fmt::format(fmt::runtime(path.empty() ? "M{:.1f} {:.1f}" : move), x_.pixel(x),
                          y_.pixel(y));
      if (line.points.size() > (chart_.counts ? 1 : most_dots)) continue;
      const std::string tip = fmt::format("{}: {} at {}", line.label, metric_text(y), tick_text(x));
      dots += element("circle", element("title", html_text(tip)),
                      fmt::format(R"(cx="{:.1f}" cy="{:.1f}" r="2.5")", x_.pixel(x), y_.pixel(y)));
    }
    const std::string curve = element("path", element("title", html_text(line.label)),
                                      fmt::format(R"(class="curve" d="{}")", path));
    return element("g", curve + dots, fmt::format(R"(class="{}")", class_of_run(line.run)));
  }

  /// Marks the chart's moments, with at most one mark of each kind per pixel.
  [[nodiscard]] std::string marks() const {
    std::string svg;
    std::set<std::pair<RunEvent::Kind, int64_t>> drawn;
    for (const RunEvent& moment : chart_.moments) {
      const double x = x_.pixel(moment.seconds);
      if (moment.kind == RunEvent::Kind::other) continue;
      if (!drawn.emplace(moment.kind, std::llround(x)).second) continue;
      const double top = moment.kind == RunEvent::Kind::checkpoint ? plot_bottom - 14 : plot_top;
      const std::string tip =
          fmt::format("version {}: {}", with_commas(moment.version), moment.text);
      svg += element("path", element("title", html_text(tip)),
                     fmt::format(R"(class="mark {}" d="M{:.1f} {}V{}")", class_of(moment.kind), x,
                                 top, plot_bottom));
    }
    return svg;
  }

 private:
  static std::string label(const std::string& text, ChartPoint at, const char* anchor) {
    return element("text", html_text(text),
                   fmt::format(R"(x="{:.1f}" y="{:.1f}" text-anchor="{}")", at[0], at[1], anchor));
  }

  const Chart& chart_;
  ChartAxis x_;
  ChartAxis y_;
};

}  // namespace

std::string draw(const Chart& chart) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  ChartPoint x_range = {0, chart.x_end};
  ChartPoint y_range = {chart.from_zero ? 0 : infinity, -infinity};
  for (const ChartLine& line : chart.lines) {
    for (const auto& [x, y] : thinned(line.points)) {
      x_range[1] = std::max(x_range[1], x);
      y_range = {std::min(y_range[0], y), std::max(y_range[1], y)};
    }
  }
  if (y_range[1] == -infinity) return "";

  const Plot plot(chart, x_range, y_range);
  std::string svg = plot.axes() + plot.marks();
  for (const ChartLine& line : chart.lines) svg += plot.line(line);
  const std::string title = html_text(chart.title);
  return element("figure",
                 element("figcaption", title) +
                     element("svg", svg,
                             fmt::format(R"(viewBox="0 0 {} {}" role="img" aria-label="{}")",
                                         chart.width, chart_height, title))) +
         '\n';
}

std::string class_of_run(size_t run) { return fmt::format("run{}", run % run_colours); }

std::string class_of(RunEvent::Kind kind) {
  constexpr std::array names = {"checkpoint", "fault", "rollback", "other"};
  return names.at(static_cast<size_t>(kind));
}

}  // namespace edl
