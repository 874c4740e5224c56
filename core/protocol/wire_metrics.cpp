#include "core/protocol/wire_metrics.h"

namespace edl {

WireMetrics to_wire(const MetricValues& metrics) {
  WireMetrics sent;
  for (const auto& [name, value] : metrics) {
    wire::Metric& metric = *sent.Add();
    metric.set_name(name);
    if (value) metric.set_value(*value);
  }
  return sent;
}

MetricValues from_wire(const WireMetrics& metrics) {
  MetricValues values;
  for (const wire::Metric& metric : metrics) {
    values.emplace_back(metric.name(),
                        metric.has_value() ? std::optional(metric.value()) : std::nullopt);
  }
  return values;
}

// A finding is the metrics of one slice of the records, or one column's permutation importance.
// `baseline` is what a constant predictor scores on the slice. An importance shuffles its column
// several times, and the standard deviation is that of the resulting rises in the loss.
wire::Finding to_wire(const Finding& finding) {
  wire::Finding sent;
  sent.set_is_importance(finding.kind == Finding::Kind::importance);
  sent.set_name(finding.name);
  sent.set_records(finding.records);
  *sent.mutable_metrics() = to_wire(finding.metrics);
  *sent.mutable_baseline() = to_wire(finding.baseline);
  sent.set_deviation(finding.standard_deviation);
  return sent;
}

Finding from_wire(const wire::Finding& finding) {
  return {.kind = finding.is_importance() ? Finding::Kind::importance : Finding::Kind::slice,
          .name = finding.name(),
          .records = finding.records(),
          .metrics = from_wire(finding.metrics()),
          .baseline = from_wire(finding.baseline()),
          .standard_deviation = finding.deviation()};
}

}  // namespace edl
