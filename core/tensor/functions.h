// Vectorised transcendental functions. `y` may be `x`.
#pragma once

#include "core/tensor/scratch.h"

namespace edl {

void map_exp(ConstFloats x, Floats y);
void map_sigmoid(ConstFloats x, Floats y);
void map_tanh(ConstFloats x, Floats y);

/// The cumulative distribution function of the standard normal distribution.
void map_normal_cdf(ConstFloats x, Floats y);

/// The softmax of each row of `width` floats.
void softmax_rows(ConstFloats x, int64_t width, Floats y);

}  // namespace edl
