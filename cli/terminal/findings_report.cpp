// Formats the results (*findings*) of `edl evaluate --by` and `--importance`. A *slice* is the
// records that share one value of the column named `by`. Its `baseline` is what a constant
// predictor scores on it. An importance finding's `metrics` are changes, from shuffling a column.
#include "cli/terminal/findings_report.h"

#include <cmath>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cli/terminal/formatting.h"
#include "core/base/text.h"

namespace edl {
namespace {

constexpr size_t max_shown_name_bytes = 60;

using FindingRows = std::vector<std::vector<std::string>>;

void add_slice_row(const Finding& slice, const std::string& by, FindingRows& rows) {
  if (rows.empty()) {
    rows.push_back({printable(by, max_shown_name_bytes), "records"});
    for (const auto& [name, value] : slice.metrics) rows[0].push_back(printable(name));
    rows[0].emplace_back("constant's loss");
  }
  rows.push_back({printable(slice.name, max_shown_name_bytes), with_commas(slice.records)});
  for (const auto& [name, value] : slice.metrics) rows.back().push_back(metric_text(value));
  // The first metric is always the loss.
  rows.back().push_back(
      metric_text(slice.baseline.empty() ? std::nullopt : slice.baseline.front().second));
}

/// Formats a metric's change with four decimals. A tiny change is shown as 0.0000, without a sign.
std::string change_text(std::optional<double> change) {
  if (!change) return "undefined";
  return std::abs(*change) < 0.00005 ? " 0.0000" : fmt::format("{: .4f}", *change);
}

void add_importance_row(const Finding& column, FindingRows& rows) {
  if (rows.empty()) {
    rows.push_back({"column"});
    for (const auto& [name, value] : column.metrics) rows[0].push_back(' ' + printable(name));
  }
  rows.push_back({printable(column.name, max_shown_name_bytes)});
  for (const auto& [name, value] : column.metrics) {
    rows.back().push_back(change_text(value) +
                          (name == "loss" ? " ±" + change_text(column.standard_deviation) : ""));
  }
}

}  // namespace

std::string findings_text(const std::vector<Finding>& findings, const std::string& by) {
  FindingRows slices;
  FindingRows columns;
  for (const Finding& finding : findings) {
    if (finding.kind == Finding::Kind::slice) {
      add_slice_row(finding, by, slices);
    } else {
      add_importance_row(finding, columns);
    }
  }
  std::string text = slices.empty() ? "" : '\n' + aligned(slices);
  if (columns.empty()) return text;
  return text + "\nhow much worse each metric gets when a column is shuffled:\n" + aligned(columns);
}

Json findings_json(const std::vector<Finding>& findings, const std::string& by) {
  Json json = Json::object();
  if (!by.empty()) json["by"] = {{"column", by}, {"slices", Json::array()}};
  for (const Finding& finding : findings) {
    const Json metrics = metrics_json(finding.metrics);
    if (finding.kind == Finding::Kind::slice) {
      json["by"]["slices"].push_back({{"value", finding.name},
                                      {"records", finding.records},
                                      {"metrics", metrics},
                                      {"baseline", metrics_json(finding.baseline)}});
    } else {
      json["importance"].push_back({{"name", finding.name},
                                    {"importance", metrics.value("loss", Json())},
                                    {"deviation", finding.standard_deviation},
                                    {"records", finding.records},
                                    {"metrics", metrics}});
    }
  }
  return json;
}

}  // namespace edl
