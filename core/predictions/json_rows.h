// A record's predictions as a JSON object, for JSON Lines and for the responses of `edl serve`.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/predictions/predicted_values.h"

namespace edl {

class JsonRows {
 public:
  JsonRows(const Schema& schema, std::vector<PredictionColumn> columns);

  /// Appends one record's object to `out`. `keys` holds the record's identifying columns, which the
  /// job lists in `data.key`; unset entries are left out. `outputs` holds the model's outputs, and
  /// is empty for a skipped record.
  void append(std::span<const std::optional<std::string>> keys, std::span<const float> outputs,
              std::string& out) const;
  /// Appends the value of one column, which must not be one of `data.key`.
  void append_value(const PredictionColumn& column, std::span<const float> outputs,
                    std::string& out) const;

  [[nodiscard]] const std::vector<PredictionColumn>& columns() const { return columns_; }
  [[nodiscard]] const PredictedValues& values() const { return values_; }

 private:
  PredictedValues values_;
  std::vector<PredictionColumn> columns_;
  std::vector<std::string> name_prefixes_;         // Per column: its name in quotes, and a colon.
  std::vector<std::vector<std::string>> classes_;  // Per target: each class name as JSON.
};

}  // namespace edl
