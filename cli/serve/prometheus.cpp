// Writes metrics in Prometheus's text exposition format.
#include "cli/serve/prometheus.h"

#include <cmath>

#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include "core/base/utf8.h"

namespace edl {
namespace {

/// Escapes invalid UTF-8, and the characters that are special in a label's value.
std::string label_value(std::string_view bytes) {
  return absl::StrReplaceAll(with_bytes_escaped(bytes),
                             {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}});
}

std::string sample_value(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "+Inf" : "-Inf";
  return fmt::format("{}", value);
}

}  // namespace

void PrometheusPage::begin(const char* type, const char* name, const char* help) {
  name_ = name;
  text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
}

// Adds a line to the metric last begun. `suffix` extends its name, as in `_bucket`.
void PrometheusPage::sample(double value, Labels labels, const char* suffix) {
  text_.append(name_).append(suffix);
  char separator = '{';
  for (const auto& [name, text] : labels) {
    text_ += fmt::format("{}{}=\"{}\"", std::exchange(separator, ','), name, label_value(text));
  }
  text_ += fmt::format("{} {}\n", labels.size() > 0 ? "}" : "", sample_value(value));
}

void PrometheusPage::gauge(const char* name, const char* help, std::optional<double> value) {
  if (!value) return;
  begin("gauge", name, help);
  sample(*value);
}

void PrometheusPage::counter(const char* name, const char* help, double value) {
  begin("counter", name, help);
  sample(value);
}

HttpResponse PrometheusPage::response() && {
  return {.content_type = "text/plain; version=0.0.4; charset=utf-8", .body = std::move(text_)};
}

}  // namespace edl
