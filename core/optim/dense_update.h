// How a step changes dense weights. Shards do it, and so does an async worker to its own copy.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "core/base/task_team.h"
#include "core/optim/optimizer.h"
#include "core/schema/state_layout.h"

namespace edl {

struct Plan;

struct WeightedGradient {
  const float* values = nullptr;
  float weight = 1;
};

/// How much of their momentum running statistics get in a step of `records`: all of it from half a
/// full step on, and below that in proportion, so that a few records cannot outweigh many.
float momentum_share(const Plan& plan, int64_t records);

/// Works on one range of the flat vector, and all pointers are to the start of that range.
class DenseUpdate {
 public:
  DenseUpdate(const StateLayout& layout, FloatRange range, int64_t block_floats,
              TaskTeam* team = nullptr);

  /// `sum` becomes the terms added in order. It may be the first term's own memory, so a sum made
  /// early can be carried on, with a weight of 1, to the same bits.
  void add_up(std::span<const WeightedGradient> terms, float* sum) const;

  struct Target {
    const float* before = nullptr;
    float* after = nullptr;
    std::span<const std::span<float>> state;  // Per slot of the optimizer.
    float momentum_share = 1;
  };

  /// Takes a step along `scale` times the sum of the terms. Running statistics move towards their
  /// part of it, and frozen tensors are copied.
  void apply(std::span<const WeightedGradient> terms, float scale, const Optimizer& optimizer,
             const UpdateStep& step, const Target& target);

 private:
  /// Lies within one block, and within one tensor or one gap between tensors.
  struct Piece {
    enum class Kind : uint8_t { trained, statistic, constant };

    Kind kind = Kind::constant;
    int64_t first = 0;
    int64_t count = 0;
    float momentum = 0;
  };

  static void add_piece(std::span<const WeightedGradient> terms, const Piece& piece, float scale,
                        float* sum);

  /// What one thread works with.
  struct alignas(64) ThreadScratch {
    std::vector<float> block;
    std::vector<float*> state;
  };

  void share_out(const std::function<void(const Piece&, ThreadScratch&)>& visit);

  std::vector<Piece> pieces_;
  TaskTeam* team_;
  std::vector<ThreadScratch> scratch_;
};

}  // namespace edl
