// What the engine runs for a layer. Plug-ins see the smaller interface of include/edl/layer.h.
#pragma once

#include <cstdint>

#include "core/tensor/scratch.h"
#include "include/edl/layer.h"

namespace edl {

class Lookup;

/// An operation's buffers for one minibatch. Unlike in a plug-in's `Pass`, gradients start
/// uninitialised, and a gradient that is not needed is empty.
struct LayerWork : Pass {
  Floats saved;              // Kept from the forward pass to the backward one.
  bool relu = false;         // Whether the ReLU that follows is fused into this operation.
  std::vector<bool> frozen;  // Per weight.
  int64_t max_records = 0;   // The records in a full minibatch.
  Scratch* scratch = nullptr;
  Pass* spare_pass = nullptr;  // Holds a changed copy of this pass without allocating.

  const Lookup* lookup = nullptr;
  ConstFloats rows;
  Floats row_gradients;  // Starts at zero, and is added to.
};

/// What the memory plan must know about an operation.
struct OperationTraits {
  bool reads_inputs = true;  // If false, the inputs are neither computed nor given gradients.
  bool backward_reads_inputs = true;
  bool backward_reads_output = false;
  bool fuses_relu = false;
  int64_t saved_floats = 0;
  int64_t saved_floats_per_record = 0;
};

/// A layer's forward and backward passes. Immutable, and shared by all networks of a model.
class Operation {
 public:
  explicit Operation(OperationTraits traits = {}) : traits_(traits) {}
  virtual ~Operation() = default;

  [[nodiscard]] const OperationTraits& traits() const { return traits_; }

  virtual void forward(const LayerWork& work) const = 0;
  /// Fills every gradient that is not empty. In place of a gradient, a running statistic gets the
  /// minibatch's value of that statistic.
  virtual void backward(const LayerWork& work) const = 0;

 private:
  OperationTraits traits_;
};

}  // namespace edl
