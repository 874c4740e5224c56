#include "core/worker/engine.h"

#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "core/base/finite.h"
#include "core/base/text.h"
#include "core/metrics/breakdown_collector.h"
#include "core/optim/clip.h"
#include "core/runtime/divergence.h"
#include "core/runtime/failure.h"

namespace edl {
namespace {

[[noreturn]] void fail_not_finite(double loss, MinibatchNumber number, int64_t version,
                                  std::string hint) {
  std::string what = std::isnan(loss) ? "the loss is NaN" : "the loss is infinite";
  if (std::isfinite(loss)) what = "the gradient is not finite";
  throw JobFailure({.code = "not_finite",
                    .message = fmt::format(
                        "{} at version {}, in minibatch {} of pass {}; it was not applied", what,
                        with_commas(version), with_commas(number.index), number.pass + 1),
                    .hint = std::move(hint)});
}

WeightsView view_of(const Weights& weights) {
  return {.dense = weights.dense.as<float>(), .rows = weights.rows.as<float>()};
}

}  // namespace

EngineFactories EngineFactories::of(const Plan& plan) {
  return {.open_data =
              [&plan](const PreparedData& data, const ReadOptions& read) {
                return open_dataset(data, plan.features, plan.job.data, read);
              },
          .make_network =
              [&plan](const NetworkOptions& options) { return plan.model.make_network(options); }};
}

Engine::Engine(const RoleContext& runtime, int shards, const EngineFactories& parts)
    : plan_(runtime.plan),
      allocator_(runtime.allocator),
      routes_(plan_.model.layout(), shards, runtime.allocator) {
  const Job& job = plan_.job;
  const bool training = plan_.purpose == Purpose::train;
  ReadOptions read{.minibatch_size = job.train.minibatch_size,
                   .seed = static_cast<uint64_t>(job.seed)};
  if (training) training_data_ = parts.open_data(plan_.train, read);
  if (plan_.scoring) {
    const bool predicting = plan_.purpose == Purpose::predict;
    read.use = predicting ? ReadOptions::Use::predict : ReadOptions::Use::evaluate;
    scoring_data_ = parts.open_data(*plan_.scoring, read);
  }
  network_ = parts.make_network({.max_records = job.train.minibatch_size,
                                 .threads = std::max(1, static_cast<int>(job.cluster.threads)),
                                 .training = training,
                                 .clock = runtime.clock});
  if (!job.data.transform.empty()) {
    transform_ = plan_.definition.hooks().transforms.at(job.data.transform);
  }
}

void Engine::load(Source source, MinibatchNumber number, MinibatchNumber next) {
  Dataset* data = source == Source::training ? training_data_.get() : scoring_data_.get();
  const PreparedData& prepared =
      source == Source::scoring && plan_.scoring ? *plan_.scoring : plan_.train;
  if (data == nullptr ||
      number.index >= ceil_div(prepared.records, plan_.job.train.minibatch_size)) {
    throw IoError("the master asked for data that this job does not have");
  }
  number_ = number;
  data->load(number.pass, number.index, minibatch_);
  data->expect(next.pass, next.index);
  if (minibatch_.records == 0) return;
  if (transform_) transform_(minibatch_);
  if (source == Source::scoring) true_labels_ = minibatch_.labels;
  const Outliers& outliers = plan_.features.parts().label.outliers;
  for (float& label : minibatch_.labels) label = outliers.replace(label);
  routes_.plan(network_->ids(minibatch_));
}

bool Engine::needs_rows() const { return minibatch_.records > 0 && routes_.floats() > 0; }

MinibatchGradient Engine::train(const Weights& weights, int64_t version,
                                GradientPartSender* early) {
  const std::vector<float>& record_weights = minibatch_.weights;
  MinibatchGradient gradient{
      .records = minibatch_.records,
      .weight = record_weights.empty()
                    ? static_cast<double>(minibatch_.records)
                    : std::accumulate(record_weights.begin(), record_weights.end(), 0.0)};
  if (gradient.weight == 0) return gradient;

  gradient.dense = allocator_.allocate(weights.dense.size());
  const Blob rows = allocator_.allocate(weights.rows.size());
  const RandomKey key = RandomKey(plan_.job.seed).with(number_.pass).with(number_.index);
  const std::function<void(int64_t)> ready = [&](int64_t first) {
    early->send(gradient.dense, first);
  };
  gradient.loss = network_->train(minibatch_, key, view_of(weights),
                                  {.dense = gradient.dense.as<float>(),
                                   .rows = rows.as<float>(),
                                   .ready = early != nullptr ? &ready : nullptr});
  if (!std::isfinite(gradient.loss) || !all_finite(gradient.dense.as<float>()) ||
      !all_finite(rows.as<float>())) {
    fail_not_finite(gradient.loss, number_, version, divergence_hint(plan_, version, &minibatch_));
  }
  gradient.baseline_loss = plan_.model.baseline_loss(minibatch_);
  if (const std::optional<double> max_norm = plan_.optimization.clip_norm) {
    clip(gradient, rows, *max_norm);
  }
  gradient.rows = routes_.scatter(rows);
  return gradient;
}

// Runs before the rows are split by shard, so that the number of shards cannot change the norm.
void Engine::clip(const MinibatchGradient& gradient, const Blob& rows, double max_norm) {
  clipped_parts_.clear();
  for (const TensorSpec& tensor : plan_.model.layout().tensors) {
    if (tensor.momentum) continue;
    clipped_parts_.push_back(gradient.dense.as<float>().subspan(tensor.offset, tensor.size()));
  }
  clipped_parts_.push_back(rows.as<float>());
  clip_gradient(clipped_parts_, max_norm);
}

wire::MinibatchScores Engine::score(const Weights& weights) {
  wire::MinibatchScores scores;
  scores.set_records(minibatch_.records);
  Inference inference;
  if (minibatch_.records > 0) inference = network_->infer(minibatch_, view_of(weights));
  if (plan_.purpose != Purpose::predict) {
    fill_metric_state(inference, scores);
    return scores;
  }
  scores.mutable_outputs()->Assign(inference.outputs.begin(), inference.outputs.end());
  scores.mutable_skipped()->Assign(minibatch_.skipped.begin(), minibatch_.skipped.end());
  for (const std::string& key : minibatch_.keys) scores.add_keys(key);
  return scores;
}

void Engine::fill_metric_state(const Inference& inference, wire::MinibatchScores& scores) {
  const Schema& schema = plan_.features.schema();
  MetricState metric_state = plan_.metrics.empty_state();
  if (minibatch_.records > 0) {
    Scored scored{.records = minibatch_.records,
                  .width = schema.output_width(),
                  .outputs = inference.outputs,
                  .labels = true_labels_,
                  .weights = minibatch_.weights};
    plan_.metrics.add(scored, inference.logits, inference.loss, metric_state);
    if (plan_.purpose == Purpose::train) {
      scored.outputs = inference.logits;
      const std::vector<float> guesses = keep_guesses(scored, schema);
      scores.mutable_guesses()->Assign(guesses.begin(), guesses.end());
    }
  }
  scores.mutable_sums()->Assign(metric_state.sums.begin(), metric_state.sums.end());
  scores.mutable_scores()->Assign(metric_state.scores.begin(), metric_state.scores.end());
}

}  // namespace edl
