// A worker's computation: reads a minibatch, and runs the model on it for a gradient or for scores.
// `rows` are the embedding rows of the minibatch's ids, or their gradients. `routes_` splits them
// by parameter server (shard). `ranker_` exists only to evaluate a retrieval model.
#include "core/worker/engine.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "core/base/finite.h"
#include "core/base/text.h"
#include "core/dataset/extra_passes.h"
#include "core/dataset/segment_data.h"
#include "core/features/stored_labels.h"
#include "core/optim/clip.h"
#include "core/runtime/divergence.h"
#include "core/runtime/failure.h"
#include "core/schema/label_weight.h"
#include "core/worker/metric_scores.h"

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

/// False for a multi-task job, whose model applies each task's class weights itself.
bool weighs_records_by_class(const Schema& schema) {
  return !schema.has_named_targets() && !schema.targets.front().class_weights.empty();
}

/// Each label column has one block of `minibatch.labels` per target. Only a multi-label column has
/// several, and its values are never outliers.
void replace_outlying_labels(const Features::Spec& features, Minibatch& minibatch) {
  if (minibatch.labels.empty()) return;
  std::span<float> rest = minibatch.labels;
  for (const LabelFeature& label : features.labels) {
    for (float& value : rest.first(minibatch.records)) value = label.outliers.replace(value);
    rest = rest.subspan(target_count(label) * minibatch.records);
  }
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

Engine::Engine(const RuntimeContext& runtime, int shards, const EngineFactories& factories)
    : plan_(runtime.plan),
      allocator_(runtime.allocator),
      factories_(factories),
      routes_(plan_.model.layout(), shards, runtime.allocator) {
  const Job& job = plan_.job;
  const bool training = plan_.purpose == Purpose::train;
  ReadOptions read{.minibatch_size = job.train.minibatch_size,
                   .seed = static_cast<uint64_t>(job.seed)};
  // Under `data.follow`, the job trains on files as they arrive, one set (a segment) at a time. The
  // first files may be gone by now, so only the segment that the master assigns is opened, later.
  if (training && !job.data.follow) open_training_data(plan_.train, read);
  training_minibatches_ = ceil_div(plan_.train.records, read.minibatch_size);
  if (plan_.scoring_data) {
    const bool predicting = plan_.purpose == Purpose::predict;
    read.use = predicting ? ReadOptions::Use::predict : ReadOptions::Use::evaluate;
    scoring_data_ = factories.open_data(*plan_.scoring_data, read);
    // Metrics per slice of the data and feature importance need extra passes, whose minibatches are
    // numbered after those of the first pass.
    const std::vector<ExtraPass> passes = extra_passes_of(*plan_.scoring_data);
    scoring_minibatches_ = passes.empty()
                               ? ceil_div(plan_.scoring_data->records, read.minibatch_size)
                               : passes.back().end_minibatch();
    if (!predicting && plan_.features.schema().is_retrieval()) ranker_.emplace(plan_);
  }
  network_ = factories.make_network({.max_records = job.train.minibatch_size,
                                     .threads = std::max(1, static_cast<int>(job.cluster.threads)),
                                     .training = training,
                                     .bfloat16 = job.train.is_bfloat16(),
                                     .clock = runtime.clock});
  if (!job.data.transform.empty()) {
    transform_ = plan_.definition.hooks().transforms.at(job.data.transform);
  }
}

void Engine::set_threads(int threads) {
  network_->set_threads(std::max(1, threads));
  if (ranker_) ranker_->set_threads(std::max(1, threads));
}

void Engine::open_training_data(const PreparedData& data, const ReadOptions& read) {
  training_data_ = factories_.open_data(data, read);
  if (!plan_.features.schema().is_retrieval()) return;
  training_items_.emplace(plan_.features, plan_.job.data).add(data, ReadOptions::Use::train);
}

void Engine::open_segment(const Segment& segment) {
  const Job& job = plan_.job;
  const PreparedData data = segment_data(segment, job.data, plan_.cache_folder);
  ReadOptions read{.minibatch_size = job.train.minibatch_size,
                   .seed = static_cast<uint64_t>(job.seed)};
  open_training_data(data, read);
  training_minibatches_ = ceil_div(data.records, read.minibatch_size);
  read.use = ReadOptions::Use::evaluate;
  segment_scoring_data_ = factories_.open_data(data, read);
}

void Engine::read_minibatch(MinibatchNumber next) {
  if (source_ == Source::items) {  // The candidates that a retrieval model ranks.
    ranker_->load_items(number_.index, minibatch_);
    return;
  }
  Dataset* data = source_ == Source::training ? training_data_.get() : scoring_data_.get();
  // A newly arrived segment of the training data can be read for evaluation too.
  if (source_ == Source::new_segment) data = segment_scoring_data_.get();
  const int64_t minibatches =
      source_ == Source::scoring ? scoring_minibatches_ : training_minibatches_;
  if (data == nullptr || number_.index < 0 || number_.index >= minibatches) {
    throw IoError("the master asked for data that this job does not have");
  }
  data->load(number_.pass, number_.index, minibatch_);
  data->prefetch(next.pass, next.index);
  // A retrieval model's loss needs the log of each item's share of the training records.
  if (source_ == Source::training && training_items_) training_items_->add_log_shares(minibatch_);
}

void Engine::load(Source source, MinibatchNumber number, MinibatchNumber next) {
  source_ = source;
  number_ = number;
  read_minibatch(next);
  record_weights_.clear();
  true_labels_.clear();
  if (minibatch_.records == 0) return;
  if (transform_) transform_(minibatch_);
  // `record_weights_` and `true_labels_` keep the values as read, before they change for the loss.
  record_weights_ = minibatch_.weights;
  weigh_classes();
  if (source != Source::training) true_labels_ = minibatch_.labels;
  replace_outlying_labels(plan_.features.spec(), minibatch_);
  routes_.plan(network_->collect_ids(minibatch_));
}

void Engine::weigh_classes() {
  const Schema& schema = plan_.features.schema();
  if (!weighs_records_by_class(schema) || minibatch_.labels.empty()) return;
  minibatch_.weights.resize(minibatch_.records, 1);
  for (int64_t i = 0; i < minibatch_.records; ++i) {
    minibatch_.weights[i] *= label_weight(schema.targets.front(), minibatch_.labels[i]);
  }
}

bool Engine::needs_rows() const { return minibatch_.records > 0 && routes_.total_row_floats() > 0; }

MinibatchGradient Engine::train(const Weights& weights, int64_t version,
                                GradientPartSender* early) {
  MinibatchGradient gradient{
      .records = minibatch_.records,
      .weight = record_weights_.empty()
                    ? static_cast<double>(minibatch_.records)
                    : std::accumulate(record_weights_.begin(), record_weights_.end(), 0.0)};
  if (gradient.weight == 0) return gradient;

  // Class weights rescale the whole gradient at the end, so no part of it can be sent early.
  const bool weighs_classes = weighs_records_by_class(plan_.features.schema());
  if (weighs_classes) early = nullptr;
  gradient.dense = allocator_.allocate(weights.dense.size());
  const Blob rows = allocator_.allocate(weights.rows.size());
  const RandomKey key = RandomKey(plan_.job.seed).with(number_.pass).with(number_.index);
  // During the backward pass, `early` sends the dense gradient's tail, which is already final.
  const std::function<void(int64_t)> ready = [&](int64_t first_final_float) {
    early->send(gradient.dense, first_final_float);
  };
  gradient.loss = network_->train(minibatch_, key, view_of(weights),
                                  {.dense = gradient.dense.as<float>(),
                                   .rows = rows.as<float>(),
                                   .ready = early != nullptr ? &ready : nullptr});
  if (!std::isfinite(gradient.loss) || !all_finite(gradient.dense.as<float>()) ||
      !all_finite(rows.as<float>())) {
    fail_not_finite(gradient.loss, number_, version, divergence_hint(plan_, version, &minibatch_));
  }
  gradient.baseline_loss = plan_.model.baseline_loss(minibatch_);  // The loss of all-zero outputs.
  if (weighs_classes) restore_class_weight_scale(gradient, rows);
  // Clip before the rows are split by shard, so that the number of shards cannot change the norm.
  if (const std::optional<double> max_norm = plan_.optimization.clip_norm) {
    clip_gradient(trained_parts(gradient, rows), *max_norm);
  }
  gradient.rows = routes_.scatter(rows);
  return gradient;
}

// The network divides by the minibatch's own sum of weights. That would cancel the class weights in
// each minibatch that lacks a rare class, and so weaken them most where they are needed most.
void Engine::restore_class_weight_scale(MinibatchGradient& gradient, const Blob& rows) {
  const double mean =
      std::accumulate(minibatch_.weights.begin(), minibatch_.weights.end(), 0.0) / gradient.weight;
  gradient.loss *= mean;
  gradient.baseline_loss *= mean;
  for (const std::span<float> part : trained_parts(gradient, rows)) {
    for (float& value : part) value *= static_cast<float>(mean);
  }
}

std::vector<std::span<float>>& Engine::trained_parts(const MinibatchGradient& gradient,
                                                     const Blob& rows) {
  trained_parts_.clear();
  for (const TensorSpec& tensor : plan_.model.layout().tensors) {
    if (tensor.momentum) continue;  // A running statistic.
    trained_parts_.push_back(gradient.dense.as<float>().subspan(tensor.offset, tensor.size()));
  }
  trained_parts_.push_back(rows.as<float>());
  return trained_parts_;
}

std::optional<wire::MinibatchScores> Engine::score(const Weights& weights) {
  if (source_ == Source::items) {
    ranker_->keep_item_vectors(number_.index, minibatch_, view_of(weights));
    return wire::MinibatchScores();
  }
  if (ranker_) return ranker_->rank(minibatch_, view_of(weights));
  Inference inference;
  if (minibatch_.records > 0) inference = network_->infer(minibatch_, view_of(weights));
  if (plan_.purpose != Purpose::predict) {
    return metric_scores(plan_,
                         {.records = minibatch_.records,
                          .labels = true_labels_,
                          .weights = record_weights_,
                          .groups = minibatch_.groups},
                         inference);
  }
  wire::MinibatchScores scores;
  scores.set_records(minibatch_.records);
  scores.mutable_outputs()->Assign(inference.outputs.begin(), inference.outputs.end());
  // `skipped` has the positions of bad records, and `keys` the values that identify the records.
  scores.mutable_skipped()->Assign(minibatch_.skipped.begin(), minibatch_.skipped.end());
  for (const std::string& key : minibatch_.keys) scores.add_keys(key);
  return scores;
}

}  // namespace edl
