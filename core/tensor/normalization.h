// Batch and layer normalisation of [rows, width], where `weight` and `bias` are [width]. A
// backward pass skips any gradient whose span is empty.
#pragma once

#include <optional>

#include "core/tensor/functions.h"
#include "core/tensor/scratch.h"

namespace edl {

struct Normalization {
  ConstFloats weight;
  ConstFloats bias;
  float epsilon = 0;
};

struct NormalizationGradients {
  Floats output;  // Supplied by the caller. Overwritten if an activation follows.
  Floats input;   // May alias `output`.
  Floats weight;
  Floats bias;
};

/// The mean and the biased variance of each column.
void measure_columns(ConstFloats x, Floats mean, Floats variance, Scratch& scratch);

struct BatchNormalization : Normalization {
  ConstFloats mean;
  ConstFloats variance;
  /// Whether `mean` and `variance` were computed from the input batch, so that the gradient flows
  /// through them too.
  bool uses_batch_statistics = false;
  /// Applied to the result: a ReLU, or a function whose derivative is computed from its input.
  std::optional<Function> activation;
};

/// `y` is row-major, of floats or bfloat16. If it holds floats, it may alias `x`.
void batch_norm(const BatchNormalization& norm, ConstFloats x, const Tensor& y, Scratch& scratch);
void batch_norm_backward(const BatchNormalization& norm, ConstFloats x,
                         const NormalizationGradients& gradients, Scratch& scratch);

/// `moments` is [rows, 2]: each row's mean and the inverse of its standard deviation.
void layer_norm(const Normalization& norm, ConstFloats x, Floats y, Floats moments);
/// Does not read the bias.
void layer_norm_backward(const Normalization& norm, ConstFloats x, ConstFloats moments,
                         const NormalizationGradients& gradients, Scratch& scratch);

}  // namespace edl
