#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/json.h"
#include "core/schema/hooks.h"

namespace edl {

/// Formats a line per row, with the cells aligned in columns.
std::string aligned(const std::vector<std::vector<std::string>>& rows);

/// Quotes `word` if a shell would otherwise change it.
std::string shell_word(std::string_view word);

/// Makes `path` relative if it lies in the working folder.
std::string short_path(const std::string& path);

/// For example "0.4 s", "12 s", "3 min 20 s", "2 h 05 min".
std::string duration_text(double seconds);

/// For example "0.4", "85,120".
std::string rate_text(double per_second);

/// For example "[=====     ]  50%".
std::string progress_bar(double fraction);

/// Formats a metric to about four digits, or as "undefined" if it has no value.
std::string metric_text(std::optional<double> value);

/// Returns an object of the metrics by name. A metric with no value is null.
Json metrics_json(const MetricValues& metrics);

}  // namespace edl
