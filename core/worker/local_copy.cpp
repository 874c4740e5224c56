#include "core/worker/local_copy.h"

#include <algorithm>

namespace edl {

LocalCopy::LocalCopy(const Surroundings& around, const ShardMap& map)
    : around_(around),
      last_version_(Schedule(around.plan.job.train, around.plan.train.records).last_version()),
      update_(around.plan.model.layout(), map.whole(), map.block_floats()) {}

void LocalCopy::pulled(Blob weights, std::vector<int64_t> versions) {
  versions_ = std::move(versions);
  uses_left_ = around_.plan.job.train.get_model_steps;
  weights_.reset();
  if (uses_left_ > 1) weights_ = std::move(weights);
}

void LocalCopy::follow(const MinibatchGradient& gradient) {
  if (--uses_left_ <= 0) discard();
  if (!weights_) return;

  if (gradient.weight > 0) {
    const Optimization& optimization = around_.plan.optimization;
    const int64_t version = *std::ranges::max_element(versions_);
    const WeightedGradient term{.values = gradient.dense.as<float>().data()};
    Blob after = around_.allocator.allocate(weights_->size());
    update_.apply({&term, 1}, 1, *optimization.plain_sgd,
                  {.learning_rate = optimization.dense.learning_rate(version, last_version_)},
                  {.before = weights_->as<float>().data(),
                   .after = after.as<float>().data(),
                   .momentum_share = momentum_share(around_.plan, gradient.records)});
    weights_ = std::move(after);
  }
  for (int64_t& version : versions_) ++version;
}

}  // namespace edl
