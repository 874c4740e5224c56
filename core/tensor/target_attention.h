// Attention of a target over a padded sequence, scored by a small network, as in the Deep Interest
// Network. For a record with the target q, the score of an item k is
//
//   v · relu(k (A + diag(q) B) + c),
//
// and the result is the sum of the items times the softmax of their scores. That costs one product
// with a [width, hidden_units] matrix per item. Padding before the first item is skipped, and
// leaves the result bit-identical.
#pragma once

#include <cstdint>

#include "core/tensor/scratch.h"

namespace edl {

struct TargetAttention {
  int64_t records = 0;
  int64_t sequence_length = 0;  // Padding included.
  int64_t width = 0;            // The size of an item, and of a target.
  int64_t hidden_units = 0;     // The width of the scoring network's hidden layer.

  ConstFloats items;    // k: [records, sequence_length, width]
  ConstFloats targets;  // q: [records, width]
  ConstFloats offsets;  // c: [records, hidden_units]
  ConstFloats weights;  // The rows of A, those of B, and v: [2 · width + 1, hidden_units]
  ConstFloats mask;     // [records, sequence_length], 0 for padding.

  // The forward pass saves these for the backward pass. It skips each record's leading padding.
  Floats hidden;         // [records, sequence_length, hidden_units]: the outputs of the relu.
  Floats probabilities;  // [records, sequence_length]: the softmax of the scores.
};

/// Each gradient has the shape of the operand of the same name.
struct TargetAttentionGradients {
  Floats items;
  Floats targets;
  Floats offsets;
  Floats weights;
};

/// `y` is [records, width]. A record with no item gets zeros.
void attend_to_target(const TargetAttention& attention, Floats y, Scratch& scratch);
void attend_to_target_backward(const TargetAttention& attention, ConstFloats dy,
                               const TargetAttentionGradients& gradients, Scratch& scratch);

}  // namespace edl
