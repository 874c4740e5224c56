// Applies an optimizer step to dense weights. Parameter servers use this code, and so does a worker
// in asynchronous training, for its own copy of the weights.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "core/base/thread_pool.h"
#include "core/optim/optimizer.h"
#include "core/schema/state_layout.h"

namespace edl {

/// One term of a weighted sum of gradients.
struct WeightedGradient {
  const float* values = nullptr;
  float weight = 1;
};

/// Updates one range of the flat vector of weights. All pointers refer to the start of that range.
class DenseUpdate {
 public:
  /// The work is cut into blocks of `block_floats` floats, which the threads of `pool` share.
  DenseUpdate(const StateLayout& layout, FloatRange range, int64_t block_floats,
              ThreadPool* pool = nullptr);

  /// Sets `sum` to the weighted terms, added in order. `sum` may alias the first term, so a partial
  /// sum can be continued later, as a term of weight 1, with bit-identical results.
  void add_up(std::span<const WeightedGradient> terms, float* sum) const;

  /// The weights before and after a step, and what else the step updates. Running statistics are
  /// tensors such as batch norm's mean, which the optimizer does not train.
  struct Target {
    const float* before = nullptr;
    float* after = nullptr;
    std::span<const std::span<float>> state;  // One span per state variable of the optimizer.
    /// Scales how far running statistics move. It is below 1 to damp a step of few records.
    float statistics_rate_scale = 1;
    /// The weights' moving average, or null. Its trained weights move towards `after` by the
    /// fraction `average_gain`, and its running statistics are copied from `after`.
    float* average = nullptr;
    float average_gain = 1;
  };

  /// Takes a step along `scale` times the sum of the terms. Running statistics move towards their
  /// entries in that sum, and frozen tensors are copied.
  void apply(std::span<const WeightedGradient> terms, float scale, const Optimizer& optimizer,
             const UpdateStep& step, const Target& target);

 private:
  /// Consecutive floats of one kind, within one aligned block of `block_floats`. Frozen tensors and
  /// the gaps between tensors are `constant`.
  struct Piece {
    enum class Kind : uint8_t { trained, statistic, constant };

    Kind kind = Kind::constant;
    int64_t first = 0;
    int64_t count = 0;
    float momentum = 0;  // For a running statistic: the new value's weight in its average.
  };

  /// Sets `sum` to `scale` times the weighted sum of the terms, for one piece.
  static void add_piece(std::span<const WeightedGradient> terms, const Piece& piece, float scale,
                        float* sum);

  /// Updates `target.average` for one piece.
  static void update_average(const Piece& piece, const Target& target);

  struct alignas(64) ThreadScratch {
    std::vector<float> block;
    std::vector<float*> state;
  };

  void for_each_piece(const std::function<void(const Piece&, ThreadScratch&)>& visit);

  std::vector<Piece> pieces_;
  ThreadPool* pool_;
  std::vector<ThreadScratch> scratch_;
};

}  // namespace edl
