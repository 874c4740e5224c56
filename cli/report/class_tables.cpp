// The HTML tables of a classifier's errors in `edl report`: scores by class, and the confusion
// matrix. `confusion` holds the records' total weight by [true class][predicted class].
#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "cli/report/html.h"
#include "cli/report/sections.h"
#include "core/base/text.h"

namespace edl {
namespace {

/// A number of records, or their total weight.
std::string weight_text(double weight) {
  const bool is_large = weight >= 1000 && weight < 1e15;
  return is_large ? with_commas(std::llround(weight)) : fmt::format("{:.4g}", weight);
}

std::string ratio_cell(double part, double whole) {
  return cell(whole > 0 ? fmt::format("{:.3f}", part / whole) : "–");
}

std::string confusion_matrix(const RecordedBreakdown& errors) {
  std::string headings = element_with_class("th", "remark", "true \\ predicted");
  std::string rows;
  for (size_t truth = 0; truth < errors.classes.size(); ++truth) {
    const std::vector<double>& weights = errors.breakdown.confusion[truth];
    const double total = std::reduce(weights.begin(), weights.end());
    std::string row = heading(errors.classes[truth]);
    headings += row;
    for (size_t guess = 0; guess < weights.size(); ++guess) {
      if (weights[guess] == 0) {
        row += element_with_class("td", "remark", "0");
        continue;
      }
      // Right predictions are blue and wrong ones orange, deeper with their share of the row.
      row += element("td", weight_text(weights[guess]),
                     fmt::format(R"css(style="background: rgb({} / {:.2f})")css",
                                 guess == truth ? "0 114 178" : "213 94 0",
                                 0.05 + (0.5 * weights[guess] / total)));
    }
    rows += element("tr", row) + '\n';
  }
  return table_of(headings, rows, /*style=*/"confusion");
}

std::string class_scores(const RecordedBreakdown& errors, bool has_weights) {
  const auto& weights = errors.breakdown.confusion;
  std::string rows;
  for (size_t at = 0; at < errors.classes.size(); ++at) {
    const double hits = weights[at][at];
    const double actual = std::reduce(weights[at].begin(), weights[at].end());
    double predicted = 0;
    for (const std::vector<double>& row : weights) predicted += row[at];
    const bool is_positive = errors.classes.size() == 2 && at == 1;
    rows +=
        element("tr", heading(errors.classes[at] + (is_positive ? " (positive)" : "")) +
                          ratio_cell(hits, predicted) + ratio_cell(hits, actual) +
                          ratio_cell(2 * hits, predicted + actual) + cell(weight_text(actual))) +
        '\n';
  }
  return table_of(element_with_class("th", "remark", "class") + heading("precision") +
                      heading("recall") + heading("F1") +
                      heading(has_weights ? "weight" : "records"),
                  rows, /*style=*/"classes");
}

}  // namespace

std::string class_tables(const RecordedBreakdown& errors, bool has_weights) {
  if (errors.classes.empty()) return "";
  return element("figure", element("figcaption", "By class") + class_scores(errors, has_weights)) +
         element("figure", element("figcaption", "Confusion matrix") + confusion_matrix(errors));
}

}  // namespace edl
