// Applies a step to a range of the flat vector of dense weights, one piece at a time. A piece is at
// most `block_floats` consecutive floats of one kind: trained weights, running statistics (as of
// batch normalisation) or constants. A term is one weighted gradient in the step's sum. A
// `Target` holds what a step updates: the weights, the optimizer's state and the moving average.
#include "core/optim/dense_update.h"

#include <algorithm>
#include <cmath>

#include "core/base/denormals.h"

namespace edl {

DenseUpdate::DenseUpdate(const StateLayout& layout, FloatRange range, int64_t block_floats,
                         ThreadPool* pool)
    : pool_(pool),
      scratch_(pool == nullptr ? 1 : pool->threads(), {.block = std::vector<float>(block_floats)}) {
  int64_t done = range.first;
  const auto cover_until = [&](int64_t end, Piece::Kind kind, float momentum) {
    end = std::min(end, range.end());
    while (done < end) {
      const int64_t count = std::min(end, round_up(done + 1, block_floats)) - done;
      pieces_.push_back(
          {.kind = kind, .first = done - range.first, .count = count, .momentum = momentum});
      done += count;
    }
  };
  for (const TensorSpec& tensor : layout.tensors) {
    if (tensor.frozen) continue;
    cover_until(tensor.offset, Piece::Kind::constant, 0);  // Frozen tensors and gaps before it.
    // Only a running statistic has a `momentum`: the new value's weight in its average.
    cover_until(tensor.offset + tensor.size(),
                tensor.momentum ? Piece::Kind::statistic : Piece::Kind::trained,
                tensor.momentum.value_or(0));
  }
  cover_until(range.end(), Piece::Kind::constant, 0);
}

// Sets `sum` to `scale` times the sum of the terms, over one piece.
// The fused multiply-adds are explicit so that results do not depend on the compiler's grouping.
// The first two terms share one pass, since a step usually has two and the loop is memory-bound.
void DenseUpdate::add_piece(std::span<const WeightedGradient> terms, const Piece& piece,
                            float scale, float* sum) {
  const int64_t count = piece.count;
  const float* so_far = terms[0].values + piece.first;
  float factor = terms[0].weight;
  if (terms.size() == 1) {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) sum[i] = factor * so_far[i] * scale;
  }
  for (size_t term = 1; term < terms.size(); ++term) {
    const float* values = terms[term].values + piece.first;
    const float weight = terms[term].weight;
    const float final_scale = term + 1 == terms.size() ? scale : 1;
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) {
      sum[i] = std::fma(weight, values[i], factor * so_far[i]) * final_scale;
    }
    so_far = sum;
    factor = 1;
  }
}

void DenseUpdate::add_up(std::span<const WeightedGradient> terms, float* sum) const {
  const FlushDenormals flush;
  for (const Piece& piece : pieces_) {
    if (piece.kind != Piece::Kind::constant)
      add_piece(terms, piece, /*scale=*/1, sum + piece.first);
  }
}

void DenseUpdate::for_each_piece(const std::function<void(const Piece&, ThreadScratch&)>& visit) {
  constexpr size_t pieces_per_task = 4;
  constexpr size_t tasks_worth_threads = 8;
  const size_t tasks = (pieces_.size() + pieces_per_task - 1) / pieces_per_task;
  const auto task = [&](size_t number, int thread) {
    const FlushDenormals flush;
    const size_t end = std::min(pieces_.size(), (number + 1) * pieces_per_task);
    for (size_t i = number * pieces_per_task; i < end; ++i) visit(pieces_[i], scratch_[thread]);
  };
  if (pool_ != nullptr && tasks >= tasks_worth_threads) {
    pool_->run(tasks, task);
  } else {
    for (size_t number = 0; number < tasks; ++number) task(number, 0);
  }
}

// Moves the weights' moving average, if there is one, towards the piece's new values.
void DenseUpdate::update_average(const Piece& piece, const Target& target) {
  if (target.average == nullptr) return;
  const float* latest = target.after + piece.first;
  float* average = target.average + piece.first;
  const float gain = target.average_gain;
  if (piece.kind == Piece::Kind::statistic || gain == 1) {
    std::copy_n(latest, piece.count, average);
    return;
  }
#pragma omp simd
  for (int64_t i = 0; i < piece.count; ++i) {
    average[i] = std::fma(gain, latest[i] - average[i], average[i]);
  }
}

void DenseUpdate::apply(std::span<const WeightedGradient> terms, float scale,
                        const Optimizer& optimizer, const UpdateStep& step, const Target& target) {
  const bool needs_sum = terms.size() != 1 || terms[0].weight != 1 || scale != 1;
  for_each_piece([&](const Piece& piece, ThreadScratch& scratch) {
    const std::span<const float> before(target.before + piece.first, piece.count);
    const std::span<float> after(target.after + piece.first, piece.count);
    if (piece.kind == Piece::Kind::constant) {
      std::copy_n(before.data(), before.size(), after.data());
      return;
    }
    if (needs_sum) add_piece(terms, piece, scale, scratch.block.data());
    const std::span<const float> gradient(
        needs_sum ? scratch.block.data() : terms[0].values + piece.first, piece.count);
    if (piece.kind == Piece::Kind::statistic) {
      // For a running statistic, `gradient` holds the value to move towards. The caller may scale
      // the move down for a step of few records.
      const float momentum = piece.momentum * target.statistics_rate_scale;
      for (size_t i = 0; i < after.size(); ++i) {
        after[i] = std::fma(momentum, gradient[i], (1 - momentum) * before[i]);
      }
    } else {
      scratch.state.clear();
      for (const std::span<float> variable : target.state)
        scratch.state.push_back(variable.data() + piece.first);
      optimizer.update(step, gradient, before, after, scratch.state);
    }
    update_average(piece, target);
  });
}

}  // namespace edl
