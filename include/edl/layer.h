// The interface through which a plug-in defines its own layers and losses.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "initializer.h"
#include "settings.h"

namespace edl {

/// What a layer works on for one minibatch. Tensors are row-major. Inputs, the output and their
/// gradients are [records, shape...].
struct Pass {
  int64_t records = 0;
  bool training = false;
  /// A layer's only allowed randomness. Derived from the job's seed, epoch, minibatch and layer.
  uint64_t seed = 0;

  std::vector<std::span<const float>> inputs;
  std::vector<std::span<const float>> weights;  // In the order of the `add_weight` calls.
  std::span<float> output;

  // The gradients are only for `backward`, which may overwrite `output_gradient`.
  std::span<float> output_gradient;
  std::vector<std::span<float>> input_gradients;
  std::vector<std::span<float>> weight_gradients;
};

/// A layer keeps no state between calls: its results must follow from the pass alone.
class Layer {
 public:
  virtual ~Layer() = default;

  /// Fills the output.
  virtual void forward(const Pass& pass) const = 0;
  /// Adds to the input and weight gradients, which start at zero.
  virtual void backward(const Pass& pass) const = 0;
};

/// Gives a new layer its settings and input shapes, and takes its output shape and weights. Shapes
/// are those of one record.
class LayerSetup {
 public:
  virtual ~LayerSetup() = default;

  [[nodiscard]] virtual const Settings& settings() const = 0;
  [[nodiscard]] virtual const std::vector<Shape>& inputs() const = 0;

  /// Without this call the output is shaped like the first input.
  virtual void set_output(Shape shape) = 0;
  /// Declares a weight, which checkpoints store as `LAYER.name`.
  virtual void add_weight(const std::string& name, Shape shape, Initializer initializer) = 0;

  /// Reports a user's mistake, along with the layer's name, its line and its inputs' shapes.
  [[noreturn]] virtual void fail(const std::string& problem, const std::string& hint) const = 0;
};

struct LayerType {
  std::string name;
  std::vector<Param> settings;
  int inputs = 1;  // How many inputs the layer takes.
  std::function<std::unique_ptr<Layer>(LayerSetup&)> make;
};

/// Returns one record's loss, and fills `gradient` with its derivatives by `outputs`. In
/// classification the outputs are logits, and the label is a class's index. In regression the
/// output and the label are both standardised numbers.
using Loss =
    std::function<float(std::span<const float> outputs, float label, std::span<float> gradient)>;

}  // namespace edl
