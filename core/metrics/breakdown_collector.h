// Builds the confusion matrix, curves and residuals of `edl report` from the workers' outputs.
#pragma once

#include <span>
#include <vector>

#include "core/metrics/breakdown.h"
#include "core/metrics/residual_sample.h"
#include "core/metrics/score_histogram.h"
#include "core/schema/hooks.h"
#include "core/schema/schema.h"

namespace edl {

/// What a worker sends for the report, as four floats per scored record: its label, its weight, the
/// predicted class or value, and the log-odds of the positive class or, with more than two classes,
/// of the predicted one.
/// `scored` is one minibatch. Its `outputs` are logits, or a regression's standardised values.
std::vector<float> breakdown_values_of(const Scored& scored, const Target& target);

/// Collects one target's `Breakdown` (its confusion matrix, curves and residuals) in bounded
/// memory. The same records in the same order give a bit-identical result.
class BreakdownCollector {
 public:
  /// `target` must outlive the collector.
  explicit BreakdownCollector(const Target& target);

  /// Returns false if `breakdown_values_of` could not have produced `values` for this target.
  [[nodiscard]] bool add(std::span<const float> values);
  [[nodiscard]] Breakdown finish() const;

 private:
  const Target& target_;
  std::vector<std::vector<double>> confusion_;
  ScoreHistogram scores_;  // Of the log-odds, for the curves.
  ResidualSample residuals_;
};

}  // namespace edl
