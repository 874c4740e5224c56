// Settings and set-up that several layers have in common.
#pragma once

#include <string>
#include <vector>

#include "core/layers/layers.h"
#include "core/tensor/affine.h"
#include "core/tensor/window.h"

namespace edl {

/// A required count of at least 1.
Param size_setting(std::string name, std::string help);
/// The builder adds the layer that it names.
Param activation_setting();
Param epsilon_setting();

/// `own`, and then `bias`, `init` and `activation`.
std::vector<Param> with_affine_settings(std::vector<Param> own);

/// Declares `weight` as PyTorch's [outputs, inputs...] and `bias`, by those settings. In memory the
/// weight has its axes in the order that `Affine` reads.
void add_affine_weights(NodeSetup& setup, const Shape& shape);
Affine affine_of(const LayerWork& work, int64_t outputs);
AffineGradients affine_gradients_of(const LayerWork& work);

/// `stride` (0 stands for `size`) and `padding`.
Param stride_setting(int64_t usual);
Param padding_setting();
std::vector<Param> pool_settings();

const Shape& image_input(const NodeSetup& setup);
/// By the settings `size`, `stride` and `padding`.
Window window_of(const NodeSetup& setup);
/// The same, and sets the output.
Window pool_window_of(NodeSetup& setup);

}  // namespace edl
