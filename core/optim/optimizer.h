// core/optim: optimizers, learning-rate schedules and the update of dense weights. They read their
// own job keys, and work on floats that the caller owns.
//
// This file declares the optimizer interface, and reads the job's [optimizer] TOML table.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/config/node.h"
#include "core/optim/schedule.h"

namespace edl {

/// A number that an optimizer keeps beside each weight.
struct StateVariable {
  std::string name;  // PyTorch's name for it: `momentum_buffer`, `exp_avg`, ...
  float initial = 0;
};

struct UpdateStep {
  int64_t count = 1;  // Updates so far, this one included.
  float learning_rate = 0;
};

/// Works element by element: a weight's new value never depends on its neighbours, or on the length
/// or address of the spans. Callers flush denormals to zero, since decaying state produces them.
/// Callers also leave frozen tensors out, since weight decay moves a weight whose gradient is zero.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  [[nodiscard]] virtual const std::vector<StateVariable>& state_variables() const = 0;

  /// `after` may alias `before`. `state` points to `gradient.size()` floats per state variable.
  virtual void update(const UpdateStep& step, std::span<const float> gradient,
                      std::span<const float> before, std::span<float> after,
                      std::span<float* const> state) const = 0;

  /// Each row is `dim` weights, then `dim` floats per state variable. `gradients` is [rows, dim].
  virtual void update_rows(const UpdateStep& step, int64_t dim, std::span<const float> gradients,
                           std::span<float* const> rows) const = 0;
};

struct OptimizerChoice {
  std::string name;
  std::shared_ptr<const Optimizer> optimizer;
  double base_rate = 0;
  RateSchedule schedule;
  /// Above 0, the model is a moving average of the weights over about this share of the steps so
  /// far, and only training uses the latest weights. Always 0 for embedding tables.
  double averaged_share_of_steps = 0;

  [[nodiscard]] bool averages() const { return averaged_share_of_steps > 0; }
  /// What a checkpoint keeps beside the model: the optimizer's state variables, and then the
  /// latest weights if the model is an average.
  [[nodiscard]] std::vector<StateVariable> stored_variables() const;

  /// The learning rate after `version` steps, in a job that takes `last_version` steps in all.
  [[nodiscard]] float learning_rate(int64_t version, int64_t last_version) const {
    return static_cast<float>(base_rate * schedule.factor(version, last_version));
  }
};

/// The result of reading the job's [optimizer] table.
struct Optimization {
  OptimizerChoice dense;
  OptimizerChoice tables;           // For embeddings: [optimizer.embedding], or else `dense`.
  std::optional<double> clip_norm;  // The largest L2 norm of a minibatch's gradient.
  /// Updates an async worker's own copy of the weights: SGD without momentum, with `dense`'s weight
  /// decay if `dense` is SGD too.
  std::shared_ptr<const Optimizer> plain_sgd;
  /// The [optimizer] table with all defaults filled in. Reading it again gives the same settings.
  config::Node resolved;

  /// Whether a longer or a shorter job would have taken its steps at other learning rates.
  [[nodiscard]] bool depends_on_job_length() const {
    return dense.schedule.depends_on_last_version() || tables.schedule.depends_on_last_version();
  }
};

/// Reads the job's [optimizer] table `job`, taking missing keys from the model's `defaults` unless
/// the job names another optimizer. Either table may be empty. The result is usable even when there
/// are problems.
Optimization read_optimization(const config::Node& job, const config::Node& defaults,
                               Problems& problems);

}  // namespace edl
