#include "core/tensor/convolution.h"

#include "core/tensor/convolution_methods.h"
#include "core/tensor/elementwise.h"

namespace edl {

void convolve(const Convolution& convolution, ConstFloats x, Floats y, Scratch& scratch) {
  if (y.empty()) return;
  (suits_winograd(convolution) ? convolve_winograd : convolve_patches)(convolution, x, y, scratch);
}

void convolve_backward(const Convolution& convolution, ConstFloats x, ConstFloats y,
                       const ConvolutionGradients& gradients, Scratch& scratch) {
  if (gradients.output.empty()) {
    for (const Floats gradient : {gradients.input, gradients.weights, gradients.bias}) {
      fill_zeros(gradient);
    }
    return;
  }
  (suits_winograd(convolution) ? convolve_winograd_backward : convolve_patches_backward)(
      convolution, x, convolution.epilogue.relu ? y : ConstFloats(), gradients, scratch);
}

}  // namespace edl
