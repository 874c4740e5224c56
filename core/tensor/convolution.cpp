// Chooses how to compute a 2-D convolution: depthwise, by Winograd's method, or by im2col (a
// matrix product of the image's patches and the weights).
#include "core/tensor/convolution.h"

#include "core/tensor/convolution_methods.h"
#include "core/tensor/elementwise.h"

namespace edl {

void convolve(const Convolution& convolution, ConstFloats x, Floats y, Scratch& scratch) {
  if (y.empty()) return;
  if (is_depthwise(convolution)) {
    convolve_depthwise(convolution, x, y);
  } else if (suits_winograd(convolution)) {
    convolve_winograd(convolution, x, y, scratch);
  } else {
    convolve_patches(convolution, x, y, scratch);
  }
}

void convolve_backward(const Convolution& convolution, ConstFloats x, ConstFloats y,
                       const ConvolutionGradients& gradients, Scratch& scratch) {
  if (gradients.output.empty()) {
    for (const Floats gradient : {gradients.input, gradients.weights, gradients.bias}) {
      fill_zeros(gradient);
    }
    return;
  }
  if (!convolution.epilogue.relu) y = {};  // Only a fused ReLU's gradient needs the output.
  if (is_depthwise(convolution)) {
    convolve_depthwise_backward(convolution, x, y, gradients, scratch);
  } else if (suits_winograd(convolution)) {
    convolve_winograd_backward(convolution, x, y, gradients, scratch);
  } else {
    convolve_patches_backward(convolution, x, y, gradients, scratch);
  }
}

}  // namespace edl
