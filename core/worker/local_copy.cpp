// In asynchronous training, a worker's own copy of the dense weights. Between pulls from the
// parameter servers, the worker updates the copy by plain SGD with its own gradients.
// `versions_` holds a step count for each server: the one pulled, plus the local updates since.
#include "core/worker/local_copy.h"

#include <algorithm>

namespace edl {

LocalCopy::LocalCopy(const RuntimeContext& runtime, const ShardMap& map)
    : runtime_(runtime),
      last_version_(Schedule(runtime.plan.job.train, runtime.plan.train.records).last_version()),
      update_(runtime.plan.model.layout(), map.whole_range(), map.block_floats()) {}

void LocalCopy::set_pulled_weights(Blob weights, std::vector<int64_t> versions) {
  versions_ = std::move(versions);
  uses_left_ = runtime_.plan.job.train.get_model_steps;  // Minibatches between pulls.
  weights_.reset();
  if (uses_left_ > 1) weights_ = std::move(weights);
}

void LocalCopy::apply_own_gradient(const MinibatchGradient& gradient) {
  if (--uses_left_ <= 0) discard();
  if (!weights_) return;

  if (gradient.weight > 0) {  // The sum of the records' weights.
    const Optimization& optimization = runtime_.plan.optimization;
    const int64_t version = *std::ranges::max_element(versions_);
    const WeightedGradient term{.values = gradient.dense.as<float>().data()};
    Blob after = runtime_.allocator.allocate(weights_->size());
    // Running statistics, such as batch norm's, move less for a minibatch with few records.
    update_.apply({&term, 1}, /*scale=*/1, *optimization.plain_sgd,
                  {.learning_rate = optimization.dense.learning_rate(version, last_version_)},
                  {.before = weights_->as<float>().data(),
                   .after = after.as<float>().data(),
                   .statistics_rate_scale = statistics_rate_.scale(gradient.records)});
    weights_ = std::move(after);
  }
  for (int64_t& version : versions_) ++version;
}

}  // namespace edl
