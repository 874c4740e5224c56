// Metrics and findings (a data slice's metrics, or a column's importance), to and from messages.
#pragma once

#include "core/metrics/scoring_result.h"
#include "core/protocol/message.h"

namespace edl {

using WireMetrics = google::protobuf::RepeatedPtrField<wire::Metric>;

WireMetrics to_wire(const MetricValues& metrics);
MetricValues from_wire(const WireMetrics& metrics);

wire::Finding to_wire(const Finding& finding);
Finding from_wire(const wire::Finding& finding);

}  // namespace edl
