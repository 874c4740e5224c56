#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/base/random.h"
#include "core/schema/minibatch.h"
#include "core/schema/state_layout.h"

namespace edl {

struct NetworkOptions {
  int64_t max_records = 64;
  int threads = 1;
  bool training = true;         // Without it there is no memory for the backward pass.
  double (*clock)() = nullptr;  // Seconds. With one, layers are timed.
};

struct LayerTime {
  std::string name;
  double forward_seconds = 0;
  double backward_seconds = 0;
};

/// The model's state for one minibatch. It may lie elsewhere at each call.
struct WeightsView {
  std::span<const float> dense;  // [StateLayout::size]
  std::span<const float> rows;   // For the ids that `Network::ids` returned.
};

/// Shaped like the weights. Uninitialised on entry, and overwritten to the last float.
struct GradientsView {
  std::span<float> dense;
  std::span<float> rows;
  /// Called from within `train`, with falling `first`, once `dense` is final from there to its end.
  const std::function<void(int64_t first)>* ready = nullptr;
};

struct Inference {
  /// [records, output width]: probabilities (binary: of the positive class), or regression values
  /// in the label's own units. Valid until the next call.
  std::span<const float> outputs;
  /// The same before the softmax or sigmoid, which round sure answers to 0 and 1. For a regression,
  /// the outputs.
  std::span<const float> logits;
  double loss = 0;  // The weighted mean over the records, when they have labels.
};

/// Runs a model on minibatches of at least one record. Results are a pure function of the
/// arguments and the number of threads, and a steady call allocates nothing.
class Network {
 public:
  virtual ~Network() = default;

  /// The distinct ids that each table is asked for, in order of first appearance. Call it before
  /// `train` or `infer` on the same minibatch.
  virtual const TableIds& ids(const Minibatch& minibatch) = 0;

  /// Returns the weighted mean loss over the records, and writes its gradient. Frozen tensors get
  /// zeros. `key` stands for (seed, pass, minibatch).
  virtual double train(const Minibatch& minibatch, RandomKey key, const WeightsView& weights,
                       const GradientsView& gradients) = 0;

  virtual Inference infer(const Minibatch& minibatch, const WeightsView& weights) = 0;

  /// Summed since the last call, in forward order, and then `loss`. A fused ReLU counts towards the
  /// layer before it.
  virtual std::vector<LayerTime> take_layer_times() = 0;
};

}  // namespace edl
