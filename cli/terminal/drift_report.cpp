// Reports data drift: each column's share of values that are missing, or that training never saw.
// `training_unseen` is a leave-one-out estimate of the unseen share, made on the training data.
#include "cli/terminal/drift_report.h"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cli/terminal/formatting.h"
#include "core/base/text.h"

namespace edl {
namespace {

constexpr int64_t max_listed_drift_columns = 10;
constexpr size_t max_drift_name_bytes = 60;

double larger_share(const ColumnDrift& column) { return std::max(column.missing, column.unseen); }

std::string share_text(std::optional<double> share) {
  return share ? fmt::format("{:.3g}%", 100 * *share) : "unknown";
}

}  // namespace

void say_drift(std::vector<ColumnDrift> columns, Console& console) {
  std::erase_if(columns, [](const ColumnDrift& column) { return larger_share(column) == 0; });
  if (columns.empty()) return;
  std::ranges::stable_sort(columns, std::greater(), larger_share);
  const int64_t shown = std::min(std::ssize(columns), max_listed_drift_columns);
  std::vector<std::vector<std::string>> rows = {
      {"column", "missing", "in training", "unseen", "in training"}};
  for (const ColumnDrift& column : std::span(columns).first(shown)) {
    rows.push_back({printable(column.name, max_drift_name_bytes), share_text(column.missing),
                    share_text(column.training_missing), share_text(column.unseen),
                    share_text(column.training_unseen)});
  }
  std::string text = aligned(rows);
  text.pop_back();  // `say` ends the line.
  if (shown < std::ssize(columns))
    text += "\nand " + counted(std::ssize(columns) - shown, "more column");
  console.say(text);
}

Json drift_json(const std::vector<ColumnDrift>& columns) {
  Json list = Json::array();
  for (const ColumnDrift& column : columns) {
    list.push_back({{"name", column.name},
                    {"missing", column.missing},
                    {"unseen", column.unseen},
                    {"training_missing", or_null(column.training_missing)},
                    {"training_unseen", or_null(column.training_unseen)}});
  }
  return list;
}

std::vector<std::string> drift_share_names() { return {"missing", "unseen"}; }

MetricValues largest_drift_shares(const std::vector<ColumnDrift>& columns) {
  double missing = 0;
  double unseen = 0;
  for (const ColumnDrift& column : columns) {
    missing = std::max(missing, column.missing);
    unseen = std::max(unseen, column.unseen);
  }
  return {{"missing", missing}, {"unseen", unseen}};
}

}  // namespace edl
