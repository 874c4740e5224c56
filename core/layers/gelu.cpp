// GELU in its exact form, x Φ(x), which is PyTorch's default.
#include <numbers>

#include "core/layers/layers.h"
#include "core/tensor/elementwise.h"
#include "core/tensor/functions.h"

namespace edl {
namespace {

class Gelu final : public Operation {
 public:
  explicit Gelu(int64_t floats) : Operation({.saved_floats_per_record = floats}) {}

  void forward(const LayerWork& work) const override {
    map_normal_cdf(work.inputs[0], work.saved);
    map_floats(work.output, [](float x, float cdf) { return x * cdf; }, work.inputs[0], work.saved);
  }

  void backward(const LayerWork& work) const override {
    const Floats dx = work.input_gradients[0];
    map_floats(dx, [](float x) { return -x * x / 2; }, work.inputs[0]);
    map_exp(dx, dx);
    const auto formula = [](float gaussian, float x, float cdf, float dy) {
      constexpr float density_at_zero =
          std::numbers::inv_sqrtpi_v<float> / std::numbers::sqrt2_v<float>;
      return dy * (cdf + (x * gaussian * density_at_zero));
    };
    map_floats(dx, formula, dx, work.inputs[0], work.saved, work.output_gradient);
  }
};

}  // namespace

LayerKind gelu_layer() {
  return {"gelu", {}, [](NodeSetup& setup) {
            return std::make_shared<Gelu>(element_count(setup.input()));
          }};
}

}  // namespace edl
