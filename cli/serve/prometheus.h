// Builds a page of metrics in Prometheus's text format, version 0.0.4.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "transport/http/http_service.h"

namespace edl {

class PrometheusPage {
 public:
  /// Pairs of a label's name and its value. A value may hold any bytes.
  using Labels = std::initializer_list<std::pair<const char*, std::string_view>>;

  /// Begins a metric, to which the following samples belong. `type` is `counter`, `gauge` or
  /// `histogram`.
  void begin(const char* type, const char* name, const char* help);
  /// `suffix` is for a histogram's `_bucket`, `_sum` and `_count`.
  void sample(double value, Labels labels = {}, const char* suffix = "");

  /// These two add a whole metric with one sample. A gauge with no value is left out.
  void gauge(const char* name, const char* help, std::optional<double> value);
  void counter(const char* name, const char* help, double value);

  [[nodiscard]] HttpResponse response() &&;

 private:
  const char* name_ = "";
  std::string text_;
};

}  // namespace edl
