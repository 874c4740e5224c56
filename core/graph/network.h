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
  bool training = true;         // If false, no memory is planned for the backward pass.
  bool bfloat16 = false;        // Whether training uses bfloat16 inputs for large matrix products.
  double (*clock)() = nullptr;  // Returns seconds. If it is set, layers are timed.
};

struct LayerTime {
  std::string name;
  double forward_seconds = 0;
  double backward_seconds = 0;
};

/// The model's state for one minibatch. The addresses may change from call to call.
struct WeightsView {
  std::span<const float> dense;  // All but the embedding tables: `StateLayout::size` floats.
  std::span<const float> rows;   // The embedding rows of the ids from `Network::collect_ids`.
};

/// Shaped like the weights. Uninitialised on entry to `train`, which overwrites every float.
struct GradientsView {
  std::span<float> dense;
  std::span<float> rows;
  /// `train` calls this, with decreasing `first`, whenever `dense[first...]` has become final.
  const std::function<void(int64_t first)>* ready = nullptr;
};

struct Inference {
  /// [records, output width]: probabilities (binary: of the positive class), or a regression's
  /// standardised values. Valid until the next call.
  std::span<const float> outputs;
  /// The outputs before the softmax or sigmoid, which round confident answers to 0 and 1. For a
  /// regression, the same as `outputs`.
  std::span<const float> logits;
  double loss = 0;  // The weighted mean over the records, when they have labels.
  /// In a multi-task job: each task's mean loss over the records that have its label, weighted by
  /// record and class, or 0 if none has. The task's own weight (`Target::weight`) is not applied.
  std::span<const double> task_losses;
};

/// Runs a model on minibatches of at least one record. Results are a pure function of the
/// arguments. Once warmed up, a call allocates nothing.
class Network {
 public:
  virtual ~Network() = default;

  /// The minibatch's distinct ids for each embedding table, in order of first appearance. Call this
  /// before `train` or `infer` on the same minibatch.
  virtual const TableIds& collect_ids(const Minibatch& minibatch) = 0;

  /// Returns the weighted mean loss over the records, and writes its gradient. Frozen tensors get
  /// zeros. `key` seeds random layers such as dropout. It is derived from the job's seed, the
  /// number of the pass over the data and the minibatch's index.
  virtual double train(const Minibatch& minibatch, RandomKey key, const WeightsView& weights,
                       const GradientsView& gradients) = 0;

  virtual Inference infer(const Minibatch& minibatch, const WeightsView& weights) = 0;

  /// Replaces `NetworkOptions::threads` for the calls that follow.
  virtual void set_threads(int threads) = 0;

  /// The times since the last call: one per layer that runs a kernel, in forward order, and then
  /// one named `loss`. A fused activation counts towards the layer before it.
  virtual std::vector<LayerTime> take_layer_times() = 0;
};

}  // namespace edl
