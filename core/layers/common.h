// Settings and building blocks that several layers have in common. A Param declares a setting,
// and not a weight. A LayerScope gives a layer's inputs, settings and weights while it is built.
#pragma once

#include <string>
#include <vector>

#include "core/layers/layers.h"
#include "core/ops/ops.h"

namespace edl {

/// The upper bound of layer settings such as the units, heads and stride.
inline constexpr double max_layer_size = 1 << 24;

/// A required integer setting of at least 1.
Param size_setting(std::string name, std::string help);
/// The `activation` setting. The graph builder appends the layer that it names.
Param activation_setting();
Param epsilon_setting();

/// Returns the settings `own`, followed by `bias`, `init` and `activation`.
std::vector<Param> with_affine_settings(std::vector<Param> own);

/// A weight of PyTorch's shape [outputs, inputs, window...], laid out in memory as
/// [window..., inputs, outputs]. `init` is `glorot_uniform`, `he_normal` or `zeros`.
TensorSpec affine_weight(const LayerScope& scope, std::string name, const Shape& shape,
                         const std::string& init);
/// x · weightᵀ + bias along the last axis, with the layer's parameters `weight` and `bias`.
Var affine(const LayerScope& scope, Var x, int64_t outputs);
/// Adds the layer's bias parameter, called `name`, to `y` if the `bias` setting is on.
Var add_bias(const LayerScope& scope, Var y, const std::string& name = "bias");

/// Inserts axes of size 1 until `x` has `rank` axes: after the batch axis (leading), or at the end
/// (trailing).
Var with_leading_axes(Var x, int rank);
Var with_trailing_axes(Var x, int rank);

/// For the layer's input number `input`, of shape [batch, n, ...], returns the padding mask
/// [batch, n]. The mask is true everywhere unless that input is a sequence.
Var mask_or_ones(const LayerScope& scope, size_t input);

/// The softmax along the last axis, over the places where the boolean `keep` is true. The others
/// get 0, even if `keep` is false everywhere.
Var masked_softmax(Var x, Var keep);

}  // namespace edl
