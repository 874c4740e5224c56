#include "core/layers/layers.h"

namespace edl {
namespace {

/// Marks a layer that treats each position of a padded sequence alone, so that its output keeps
/// the input's padding mask.
LayerKind keeping_masks(LayerKind kind) {
  kind.on_sequence = OnSequence::keeps_mask;
  return kind;
}

/// Marks a layer that handles padding masks itself. Unmarked layers refuse padded sequences.
LayerKind reading_masks(LayerKind kind) {
  kind.on_sequence = OnSequence::reads_mask;
  return kind;
}

}  // namespace

std::vector<LayerKind> built_in_layers() {
  return {
      // Layers with weights, and normalisation
      keeping_masks(dense_layer()),
      conv_layer(),
      batch_norm_layer(),
      keeping_masks(layer_norm_layer()),
      keeping_masks(normalize_layer()),
      embedding_layer(),
      bins_layer(),  // Piecewise-linear encoding of numbers.
      reading_masks(attention_layer()),
      reading_masks(target_attention_layer()),
      keeping_masks(bias_layer()),
      // Interactions
      fm_layer(),
      cross_layer(),
      dot_layer(),
      matmul_layer(),
      // Activations, dropout and arithmetic
      keeping_masks(relu_layer()),
      keeping_masks(sigmoid_layer()),
      keeping_masks(tanh_layer()),
      keeping_masks(gelu_layer()),
      keeping_masks(silu_layer()),
      keeping_masks(prelu_layer()),
      softmax_layer(),
      keeping_masks(dropout_layer()),
      keeping_masks(add_layer()),
      keeping_masks(subtract_layer()),
      keeping_masks(multiply_layer()),
      joint_logit_layer(),  // The logit of the product of two probabilities.
      // Pooling
      max_pool_layer(),
      average_pool_layer(),
      global_max_pool_layer(),
      global_average_pool_layer(),
      reading_masks(sum_layer()),
      reading_masks(pool_layer()),
      // Ensembles, whose members are trained side by side in one model
      members_layer(),
      member_dense_layer(),
      ensemble_layer(),
      // Masks and shapes
      reading_masks(mask_layer()),
      reading_masks(apply_mask_layer()),
      flatten_layer(),
      reshape_layer(),
      transpose_layer(),
      slice_layer(),
      broadcast_layer(),
      reading_masks(concatenate_layer()),
      repeat_layer(),
  };
}

}  // namespace edl
