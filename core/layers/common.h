// Settings and set-up that several layers have in common.
#pragma once

#include <string>
#include <vector>

#include "core/layers/layers.h"
#include "core/tensor/affine.h"
#include "core/tensor/window.h"

namespace edl {

/// A required integer setting of at least 1.
Param size_setting(std::string name, std::string help);
/// The `activation` setting. The graph builder appends the layer that it names.
Param activation_setting();
Param epsilon_setting();

/// Returns the settings `own`, followed by `bias`, `init` and `activation`.
std::vector<Param> with_affine_settings(std::vector<Param> own);

/// Declares `weight` with PyTorch's shape [outputs, inputs...], and `bias` if the settings ask for
/// it. In memory the weight has its axes in the order that `Affine` reads.
void add_affine_weights(NodeSetup& setup, const Shape& shape);
Affine affine_of(const LayerWork& work, int64_t outputs);
AffineGradients affine_gradients_of(const LayerWork& work);

/// The `stride` setting, whose default is `usual`. A stride of 0 means the window's `size`.
Param stride_setting(int64_t usual);
Param padding_setting();
std::vector<Param> pool_settings();

const Shape& image_input(const NodeSetup& setup);
/// The window that the settings `size`, `stride` and `padding` describe.
Window window_of(const NodeSetup& setup);
/// Like `window_of`, and also sets the layer's output shape.
Window pool_window_of(NodeSetup& setup);

}  // namespace edl
