#include "core/layers/layers.h"

namespace edl {

std::vector<LayerKind> built_in_layers() {
  return {
      // With weights
      dense_layer(),
      conv_layer(),
      batch_norm_layer(),
      layer_norm_layer(),
      embedding_layer(),
      bins_layer(),
      attention_layer(),
      bias_layer(),
      // Interactions
      fm_layer(),
      cross_layer(),
      dot_layer(),
      matmul_layer(),
      // Activations, dropout and arithmetic
      relu_layer(),
      sigmoid_layer(),
      tanh_layer(),
      gelu_layer(),
      silu_layer(),
      prelu_layer(),
      softmax_layer(),
      dropout_layer(),
      add_layer(),
      subtract_layer(),
      multiply_layer(),
      // Pooling
      max_pool_layer(),
      average_pool_layer(),
      global_max_pool_layer(),
      global_average_pool_layer(),
      sum_layer(),
      // Ensembles
      members_layer(),
      member_dense_layer(),
      ensemble_layer(),
      // Masks and shapes
      mask_layer(),
      apply_mask_layer(),
      flatten_layer(),
      reshape_layer(),
      transpose_layer(),
      slice_layer(),
      broadcast_layer(),
      concatenate_layer(),
  };
}

}  // namespace edl
