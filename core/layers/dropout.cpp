// Inverted dropout. The mask is a hash of the seed and the position, so it is never stored.
#include "core/layers/layers.h"
#include "core/tensor/elementwise.h"

namespace edl {
namespace {

/// A hash of only 32-bit operations, which vectorise. Changing it changes how old runs resume.
uint32_t dropout_bits(uint64_t seed, uint32_t position) {
  uint32_t x = position + static_cast<uint32_t>(seed);
  x = (x ^ (x >> 16U)) * 0x7FEB352DU;
  x ^= static_cast<uint32_t>(seed >> 32U);
  x = (x ^ (x >> 15U)) * 0x846CA68BU;
  return x ^ (x >> 16U);
}

class Dropout final : public Operation {
 public:
  explicit Dropout(double rate)
      : Operation({.backward_reads_inputs = false}),
        threshold_(static_cast<uint32_t>(rate * 0x1p32)),
        scale_(static_cast<float>(1 / (1 - rate))) {}

  void forward(const LayerWork& work) const override {
    if (work.training) {
      mask(work.seed, work.inputs[0], work.output);
    } else {
      copy_floats(work.inputs[0], work.output);
    }
  }

  void backward(const LayerWork& work) const override {
    mask(work.seed, work.output_gradient, work.input_gradients[0]);
  }

 private:
  void mask(uint64_t seed, ConstFloats from, Floats to) const {
    parallel_for(std::ssize(to), 2, [&](int64_t begin, int64_t end) {
      const uint32_t threshold = threshold_;
      const float scale = scale_;
      const float* x = from.data();
      float* y = to.data();
      auto position = static_cast<uint32_t>(begin);
#pragma omp simd linear(position)
      for (int64_t i = begin; i < end; ++i) {
        y[i] = x[i] * (dropout_bits(seed, position++) >= threshold ? scale : 0);
      }
    });
  }

  uint32_t threshold_;
  float scale_;
};

OperationPtr make_dropout(NodeSetup& setup) {
  const double rate = setup.settings().real("rate");
  return rate == 0 ? nullptr : std::make_shared<Dropout>(rate);
}

}  // namespace

LayerKind dropout_layer() {
  const Param rate{.name = "rate",
                   .value = 0.0,
                   .help = "The share of values that training drops.",
                   .at_least = 0,
                   .below = 1,
                   .required = true};
  return {"dropout", {rate}, make_dropout};
}

}  // namespace edl
