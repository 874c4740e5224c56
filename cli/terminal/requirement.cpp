// Parses and checks `--require`, which sets a bound on a metric, such as `auc>=0.9`.
#include "cli/terminal/requirement.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/base/text.h"

namespace edl {

Requirement::Requirement(std::string text, std::span<const std::string> metrics)
    : text_(std::move(text)) {
  constexpr std::array<std::string_view, 5> comparisons = {">=", "<=", ">", "<", "=="};
  std::string packed = text_;
  std::erase(packed, ' ');
  const size_t name_end = std::min(packed.find_first_of("<>="), packed.size());
  const size_t number_start = std::min(packed.find_first_not_of("<>=", name_end), packed.size());
  metric_ = packed.substr(0, name_end);
  comparison_ = packed.substr(name_end, number_start - name_end);

  const char* end = packed.data() + packed.size();
  const std::from_chars_result number = std::from_chars(packed.data() + number_start, end, bound_);
  if (std::ranges::find(comparisons, comparison_) == comparisons.end() ||
      number.ec != std::errc() || number.ptr != end || !std::isfinite(bound_)) {
    throw command_error(fmt::format("`--require` cannot read {}", backticked(text_)),
                        "write a metric, one of >= <= > < == and a number, in quotes so that "
                        "the shell leaves it alone: `--require 'auc>=0.9'`");
  }
  const auto known = std::ranges::find(metrics, lowercase(metric_), lowercase);
  if (known == metrics.end()) {
    throw command_error(
        fmt::format("`--require` names {}, which is not among the job's metrics",
                    backticked(metric_)),
        suggestion(metric_, metrics) + " (`model.metrics` can add others to `edl evaluate`)");
  }
  metric_ = *known;
}

std::optional<double> Requirement::value_in(const MetricValues& metrics) const {
  const auto found = std::ranges::find(metrics, metric_, &MetricValues::value_type::first);
  return found == metrics.end() ? std::nullopt : found->second;
}

bool Requirement::is_met_by(const MetricValues& metrics) const {
  const std::optional<double> value = value_in(metrics);
  if (!value) return false;
  if (*value == bound_) return comparison_.ends_with('=');
  return comparison_.starts_with(*value > bound_ ? '>' : '<');
}

std::vector<Requirement> read_requirements(const std::vector<std::string>& bounds,
                                           std::span<const std::string> metrics) {
  return mapped(bounds, [&](const std::string& bound) { return Requirement(bound, metrics); });
}

std::vector<Diagnostic> unmet_requirements(const std::vector<Requirement>& requirements,
                                           const MetricValues& metrics) {
  std::vector<Diagnostic> unmet;
  for (const Requirement& requirement : requirements) {
    if (requirement.is_met_by(metrics)) continue;
    const std::optional<double> value = requirement.value_in(metrics);
    unmet.push_back(
        {.code = "requirement_not_met",
         .message = fmt::format("{} is not met: {} is {}", backticked(requirement.text()),
                                printable(requirement.metric()),
                                value ? fmt::format("{:.8g}", *value) : "undefined")});
  }
  return unmet;
}

}  // namespace edl
