#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/job/running_statistics.h"
#include "core/optim/dense_update.h"
#include "core/runtime/supervised_role.h"
#include "core/worker/engine.h"

namespace edl {

/// In asynchronous training, a worker's own copy of the dense weights. The worker uses it for
/// `train.get_model_steps` minibatches, and then pulls fresh weights from the parameter servers.
class LocalCopy {
 public:
  LocalCopy(const RuntimeContext& runtime, const ShardMap& map);

  /// Empty when it is time to pull.
  [[nodiscard]] const std::optional<Blob>& weights() const { return weights_; }
  /// Per server shard: the model version pulled, plus the gradients applied locally since.
  [[nodiscard]] const std::vector<int64_t>& versions() const { return versions_; }

  void set_pulled_weights(Blob weights, std::vector<int64_t> versions);
  /// Updates the copy by a plain SGD step, with a gradient that every shard has accepted.
  void apply_own_gradient(const MinibatchGradient& gradient);
  void discard() { weights_.reset(); }

 private:
  RuntimeContext runtime_;
  int64_t last_version_;  // The version at which training ends.
  /// Shrinks the update to batch norm's running statistics when a minibatch is under half full.
  StatisticsRate statistics_rate_{runtime_.plan};
  DenseUpdate update_;

  std::optional<Blob> weights_;
  std::vector<int64_t> versions_;
  int64_t uses_left_ = 0;
};

}  // namespace edl
