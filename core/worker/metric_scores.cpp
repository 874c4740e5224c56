// Turns a model's outputs for one minibatch into the sums and per-record values that the master
// computes metrics from.
#include "core/worker/metric_scores.h"

#include <cmath>
#include <numeric>
#include <vector>

#include "core/metrics/breakdown_collector.h"
#include "core/metrics/target_metrics.h"

namespace edl {
namespace {

template <typename Number, typename Values>
void assign_field(google::protobuf::RepeatedField<Number>* field, const Values& values) {
  field->Assign(values.begin(), values.end());
}

/// `inference` holds the outputs and loss of `metrics.target()` alone, and every record in
/// `labelled` has a label for that target.
void fill_target_scores(const Plan& plan, const TargetMetrics& metrics,
                        const EvaluatedRecords& labelled, const Inference& inference,
                        wire::TargetScores& scores) {
  const Target& target = metrics.target();
  // `outputs` are probabilities, or a regression's values.
  Scored scored{.records = labelled.records,
                .width = target.output_width(),
                .outputs = inference.outputs,
                .labels = labelled.labels,
                .weights = labelled.weights};
  assign_field(scores.mutable_sums(), metrics.sums_of(scored, inference.logits, inference.loss));
  assign_field(scores.mutable_labels(), labelled.labels);
  assign_field(scores.mutable_weights(), labelled.weights);
  if (metrics.needs_global_ranking() || metrics.needs_ranking_per_group()) {
    assign_field(scores.mutable_scores(), inference.logits);
  }
  if (metrics.needs_ranking_per_group()) assign_field(scores.mutable_groups(), labelled.groups);
  if (plan.purpose != Purpose::train) return;
  // A breakdown shows where the model errs, as a confusion matrix or a calibration curve does.
  scored.outputs = inference.logits;
  assign_field(scores.mutable_breakdown_values(), breakdown_values_of(scored, target));
}

/// The columns [first, first + width) of the given `rows` of a row-major matrix that has `stride`
/// columns. Empty for an empty matrix.
template <typename Number>
std::vector<Number> picked_rows(std::span<const Number> matrix, std::span<const int64_t> rows,
                                int64_t stride = 1, int64_t first = 0, int64_t width = 1) {
  std::vector<Number> picked;
  if (matrix.empty()) return picked;
  picked.reserve(rows.size() * width);
  for (const int64_t row : rows) {
    const std::span<const Number> part = matrix.subspan((row * stride) + first, width);
    picked.insert(picked.end(), part.begin(), part.end());
  }
  return picked;
}

/// Scores one of several tasks on the records that have its label.
void fill_task_scores(const Plan& plan, size_t task, const EvaluatedRecords& minibatch,
                      const Inference& inference, wire::TargetScores& scores) {
  const std::span<const float> all_labels =
      minibatch.labels.subspan(task * minibatch.records, minibatch.records);
  std::vector<int64_t> rows;
  for (int64_t row = 0; row < minibatch.records; ++row) {
    if (!std::isnan(all_labels[row])) rows.push_back(row);
  }
  const Schema& schema = plan.features.schema();
  const auto own_columns = [&](std::span<const float> values) {
    return picked_rows(values, rows, schema.output_width(), schema.first_output(task),
                       schema.targets[task].output_width());
  };
  fill_target_scores(plan, plan.metrics.of_target(task),
                     {.records = std::ssize(rows),
                      .labels = picked_rows(all_labels, rows),
                      .weights = picked_rows(minibatch.weights, rows),
                      .groups = picked_rows(minibatch.groups, rows)},
                     {.outputs = own_columns(inference.outputs),
                      .logits = own_columns(inference.logits),
                      .loss = rows.empty() ? 0 : inference.task_losses[task]},
                     scores);
}

}  // namespace

wire::MinibatchScores metric_scores(const Plan& plan, const EvaluatedRecords& minibatch,
                                    const Inference& inference) {
  wire::MinibatchScores scores;
  scores.set_records(minibatch.records);
  scores.set_weight(minibatch.weights.empty()
                        ? static_cast<double>(minibatch.records)
                        : std::accumulate(minibatch.weights.begin(), minibatch.weights.end(), 0.0));
  const Schema& schema = plan.features.schema();
  // A target is unnamed only if it is the job's sole target, and every record then has its label.
  if (!schema.has_named_targets()) {
    fill_target_scores(plan, plan.metrics.of_target(0), minibatch, inference,
                       *scores.add_targets());
    return scores;
  }
  for (size_t task = 0; task < schema.targets.size(); ++task) {
    fill_task_scores(plan, task, minibatch, inference, *scores.add_targets());
  }
  return scores;
}

}  // namespace edl
