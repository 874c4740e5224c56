// Draws the charts of the HTML report on training runs, as SVG. A ChartPoint holds {x, y}, or a
// range's {least, greatest}. A `style` is a list of CSS classes.
#include "cli/report/chart.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/core.h>

#include "cli/report/html.h"
#include "cli/terminal/formatting.h"
#include "core/base/text.h"

namespace edl {
namespace {

constexpr double chart_width = 330;
constexpr double chart_height = 240;
constexpr double plot_left = 52;
constexpr double plot_right = chart_width - 12;
constexpr double plot_top = 10;
constexpr double plot_bottom = chart_height - 38;
constexpr size_t most_points = 600;
constexpr size_t most_dots = 25;  // A line with more points is drawn without dots.
constexpr size_t run_colour_count = 8;

/// Averages neighbouring points, so that the page's size does not grow with the length of a run.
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
        x_(chart.x, x_range, {plot_left, plot_right}),
        y_(chart.y, y_range, {plot_bottom, plot_top}) {}

  [[nodiscard]] std::string axes() const {
    std::string svg;
    for (const double tick : y_.ticks()) {
      svg += horizontal_line("grid", tick) +
             label(y_.tick_text(tick), {plot_left - 6, y_.pixel(tick) + 4}, "end");
    }
    for (const double tick : x_.ticks()) {
      svg += fmt::format(R"(<path class="grid" d="M{:.1f} {}V{}"/>)", x_.pixel(tick), plot_top,
                         plot_bottom + 4);
      svg += label(x_.tick_text(tick), {x_.pixel(tick), plot_bottom + 16}, "middle");
    }
    svg += label(chart_.x.title, {(plot_left + plot_right) / 2, chart_height - 5}, "middle");
    const std::string y_title = y_.is_logarithmic() ? "logarithmic scale" : chart_.y.title;
    return svg + element("g", label(y_title, {-(plot_top + plot_bottom) / 2, 10}, "middle"),
                         R"svg(transform="rotate(-90)")svg");
  }

  [[nodiscard]] std::string guides() const {
    std::string svg;
    for (const double value : chart_.horizontal_guides) svg += horizontal_line("guide", value);
    if (!chart_.diagonal) return svg;  // `diagonal` asks for a guide along y = x.
    return svg + fmt::format(R"(<path class="guide" d="M{} {}L{} {}"/>)", plot_left, plot_bottom,
                             plot_right, plot_top);
  }

  [[nodiscard]] std::string line(const ChartLine& line) const {
    using Form = ChartLine::Form;
    if (line.points.empty()) return "";
    // `Form::line` marks its points if they are few. Other forms of line, such as a ROC curve or a
    // staircase, mark only a lone point, which would otherwise be invisible.
    const bool has_dots =
        line.form == Form::line ? line.points.size() <= most_dots : line.points.size() == 1;
    const char* segment = line.form == Form::steps ? "H{:.1f}V{:.1f}" : "L{:.1f} {:.1f}";
    std::string path;
    std::string svg;
    for (const ChartPoint& at : thinned(line.points)) {
      path += fmt::format(fmt::runtime(path.empty() ? "M{:.1f} {:.1f}" : segment), x_.pixel(at[0]),
                          y_.pixel(at[1]));
      if (has_dots || line.form == Form::scatter) svg += circle("dot", line.label, at, 2.2);
    }
    if (line.form == Form::scatter) return element_with_class("g", line.style + " scatter", svg);
    return element_with_class(
        "g", line.style,
        element(
            "path", element("title", html_escaped(line.label)),
            fmt::format(R"(class="{}" d="{}")", line.form == Form::area ? "area" : "curve", path)) +
            svg);
  }

  /// Circles the point of the model version that did best in validation, if the line has one.
  [[nodiscard]] std::string best_ring(const ChartLine& line) const {
    if (!line.best) return "";
    return element_with_class("g", line.style,
                              circle("best", line.label + ", best", *line.best, 5));
  }

  /// Marks the run's events on the time axis, with at most one mark of each kind per pixel.
  [[nodiscard]] std::string event_marks() const {
    std::string svg;
    std::set<std::pair<RunEvent::Kind, int64_t>> drawn;
    for (const RunEvent& event : chart_.timeline) {
      const double x = x_.pixel(event.seconds);
      if (event.kind == RunEvent::Kind::other) continue;
      if (!drawn.emplace(event.kind, std::llround(x)).second) continue;
      const double top = event.kind == RunEvent::Kind::checkpoint ? plot_bottom - 14 : plot_top;
      const std::string tip = fmt::format("version {}: {}", with_commas(event.version), event.text);
      svg += element("path", element("title", html_escaped(tip)),
                     fmt::format(R"(class="mark {}" d="M{:.1f} {}V{}")", class_of(event.kind), x,
                                 top, plot_bottom));
    }
    return svg;
  }

 private:
  static std::string label(const std::string& text, ChartPoint at, const char* anchor) {
    return element("text", html_escaped(text),
                   fmt::format(R"(x="{:.1f}" y="{:.1f}" text-anchor="{}")", at[0], at[1], anchor));
  }

  [[nodiscard]] std::string horizontal_line(const char* style, double value) const {
    return fmt::format(R"(<path class="{}" d="M{} {:.1f}H{}"/>)", style, plot_left, y_.pixel(value),
                       plot_right);
  }

  [[nodiscard]] std::string circle(const char* style, const std::string& name, ChartPoint at,
                                   double radius) const {
    const std::string tip =
        fmt::format("{}: {} at {} {:.6g}", name, metric_text(at[1]), chart_.x.title, at[0]);
    return element("circle", element("title", html_escaped(tip)),
                   fmt::format(R"(class="{}" cx="{:.1f}" cy="{:.1f}" r="{}")", style,
                               x_.pixel(at[0]), y_.pixel(at[1]), radius));
  }

  const Chart& chart_;
  ChartAxis x_;
  ChartAxis y_;
};

std::string caption_of(const Chart& chart) {
  std::string legend;
  for (const auto& [label, style] : chart.legend) {
    legend += element_with_class(
        "span", "named", element_with_class("i", "stroke " + style, "") + html_escaped(label));
  }
  return element("figcaption",
                 html_escaped(chart.title) + element_with_class("span", "legend", legend));
}

}  // namespace

std::string draw(const Chart& chart) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  ChartPoint x_range = {infinity, -infinity};
  ChartPoint y_range = x_range;
  const auto include = [&](const ChartPoint& at) {
    x_range = {std::min(x_range[0], at[0]), std::max(x_range[1], at[0])};
    y_range = {std::min(y_range[0], at[1]), std::max(y_range[1], at[1])};
  };
  for (const ChartLine& line : chart.lines) {
    for (const ChartPoint& at : thinned(line.points)) include(at);
    if (line.best) include(*line.best);
  }
  if (y_range[1] == -infinity) return "";
  if (chart.diagonal) {
    x_range = y_range = {std::min(x_range[0], y_range[0]), std::max(x_range[1], y_range[1])};
  }

  const Plot plot(chart, x_range, y_range);
  std::string svg = plot.axes() + plot.guides() + plot.event_marks();
  for (const ChartLine& line : chart.lines) svg += plot.line(line);
  for (const ChartLine& line : chart.lines) svg += plot.best_ring(line);
  const std::string attributes = fmt::format(R"(viewBox="0 0 {} {}" role="img" aria-label="{}")",
                                             chart_width, chart_height, html_escaped(chart.title));
  return element("figure", caption_of(chart) + element("svg", svg, attributes)) + '\n';
}

std::string chart_grid(const std::vector<std::string>& figures) {
  std::string html;
  int count = 0;
  for (const std::string& figure : figures) {
    html += figure;
    count += figure.empty() ? 0 : 1;
  }
  if (count == 0) return "";
  return element("div", html, fmt::format(R"(class="charts" style="--count: {}")", count));
}

std::string run_legend(std::span<const RecordedRun> runs) {
  std::string html;
  for (size_t index = 0; index < runs.size() && runs.size() > 1; ++index) {
    html += coloured(runs[index].name, css_class_of_run(index));
  }
  return html;
}

std::string css_class_of_run(size_t run) { return fmt::format("run{}", run % run_colour_count); }

std::string class_of(RunEvent::Kind kind) {
  constexpr std::array names = {"checkpoint", "fault", "rollback", "other"};
  return names.at(static_cast<size_t>(kind));
}

}  // namespace edl
