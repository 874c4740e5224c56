// What a worker tells the master of a minibatch that it has evaluated.
#pragma once

#include <cstdint>
#include <span>

#include "core/job/plan.h"
#include "core/protocol/message.h"

namespace edl {

/// A minibatch as the metrics see it. The loss clips extreme labels and applies class weights, but
/// these labels and weights have had neither done to them.
struct EvaluatedRecords {
  int64_t records = 0;
  std::span<const float> labels;     // [targets, records], with NaN for a missing one.
  std::span<const float> weights;    // Empty when every weight is 1.
  std::span<const uint64_t> groups;  // Each record's value in the `data.group` column, if any.
};

/// Reduces the model's outputs (`inference`) to what the master needs to compute the metrics.
wire::MinibatchScores metric_scores(const Plan& plan, const EvaluatedRecords& minibatch,
                                    const Inference& inference);

}  // namespace edl
