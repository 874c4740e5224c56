// core/optim: optimizers, learning-rate schedules and the dense update. They read their keys and
// work on floats that the caller owns.
//
// How gradients change weights, and the [optimizer] table that chooses it.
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
  std::string name;  // PyTorch's: `momentum_buffer`, `exp_avg`, ...
  float initial = 0;
};

struct UpdateStep {
  int64_t count = 1;  // Updates so far, this one included.
  float learning_rate = 0;
};

/// Works element by element: a weight's new bits never depend on its neighbours, on the length of
/// the spans or on where they lie. Decaying state turns denormal, so callers flush those to zero.
/// Weight decay moves a weight whose gradient is zero, so callers leave frozen tensors out.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  [[nodiscard]] virtual const std::vector<StateVariable>& state_variables() const = 0;

  /// `after` may be `before`. `state` has a pointer per slot, to as many floats as the gradient.
  virtual void update(const UpdateStep& step, std::span<const float> gradient,
                      std::span<const float> before, std::span<float> after,
                      std::span<float* const> state) const = 0;

  /// Row i is `dim` weights and then `dim` floats per slot. `gradients` is [rows, dim].
  virtual void update_rows(const UpdateStep& step, int64_t dim, std::span<const float> gradients,
                           std::span<float* const> rows) const = 0;
};

/// An optimizer with its schedule.
struct OptimizerChoice {
  std::string name;
  std::shared_ptr<const Optimizer> optimizer;
  double base_rate = 0;
  RateSchedule schedule;

  /// The rate of the step from `version` to the next, in a job that ends at `last_version`.
  [[nodiscard]] float learning_rate(int64_t version, int64_t last_version) const {
    return static_cast<float>(base_rate * schedule.factor(version, last_version));
  }
};

/// The job's [optimizer] table, read.
struct Optimization {
  OptimizerChoice dense;
  OptimizerChoice tables;           // [optimizer.embedding], or else the same as `dense`.
  std::optional<double> clip_norm;  // For `clip_gradient`.
  /// For an async worker's own copy: SGD without momentum, with `dense`'s weight decay if that is
  /// SGD too.
  std::shared_ptr<const Optimizer> plain_sgd;
  config::Node resolved;  // Every key with its value. Reading it again gives the same.

  /// Whether a longer or a shorter job would have taken its steps at other rates.
  [[nodiscard]] bool depends_on_last_version() const {
    return dense.schedule.depends_on_last_version() || tables.schedule.depends_on_last_version();
  }
};

/// Reads `job` over the model's `defaults`, which lapse when the job names another optimizer.
/// Either may be an empty table. The result is whole even when there are problems.
Optimization read_optimization(const config::Node& job, const config::Node& defaults,
                               Problems& problems);

}  // namespace edl
