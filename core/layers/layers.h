// core/layers: the built-in layer types. Each consists of its settings and a function that adds
// primitive operations to a graph. Those operations supply the layer's gradients and its ONNX
// export. A layer may use core/graph and core/ops.
//
// To add a layer type, add a file to this folder, a declaration below, and a row in layers.cpp.
#pragma once

#include <vector>

#include "core/graph/layer_kind.h"

namespace edl {

std::vector<LayerKind> built_in_layers();

LayerKind add_layer();
LayerKind apply_mask_layer();
LayerKind attention_layer();
LayerKind average_pool_layer();
LayerKind batch_norm_layer();
LayerKind bias_layer();
LayerKind bins_layer();
LayerKind broadcast_layer();
LayerKind repeat_layer();
LayerKind concatenate_layer();
LayerKind conv_layer();
LayerKind cross_layer();
LayerKind dense_layer();
LayerKind dot_layer();
LayerKind dropout_layer();
LayerKind embedding_layer();
LayerKind ensemble_layer();  // Averages the predictions of an ensemble's members.
LayerKind flatten_layer();
LayerKind fm_layer();
LayerKind gelu_layer();
LayerKind global_average_pool_layer();
LayerKind global_max_pool_layer();
LayerKind layer_norm_layer();
LayerKind normalize_layer();
LayerKind mask_layer();
LayerKind matmul_layer();
LayerKind max_pool_layer();
LayerKind member_dense_layer();  // A dense layer for each member of an ensemble.
LayerKind members_layer();       // Gives each member of an ensemble its own scaling of the input.
LayerKind multiply_layer();
LayerKind pool_layer();
LayerKind joint_logit_layer();  // From the logits of two events, the logit that both happen.
LayerKind prelu_layer();
LayerKind relu_layer();
LayerKind reshape_layer();
LayerKind sigmoid_layer();
LayerKind silu_layer();
LayerKind slice_layer();
LayerKind softmax_layer();
LayerKind subtract_layer();
LayerKind sum_layer();
LayerKind tanh_layer();
LayerKind target_attention_layer();
LayerKind transpose_layer();

}  // namespace edl
