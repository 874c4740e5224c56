// How a checkpoint's weights carry over to a model whose input columns or categories have changed.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "core/schema/state_layout.h"

namespace edl {

/// Maps one tensor of the new model to the same tensor as the checkpoint stores it.
struct TensorIndexMap {
  static constexpr int64_t fresh = -1;   // A new index, whose weights start as in a new model.
  static constexpr int64_t zeroed = -2;  // A new index, whose weights start as zeros.

  Shape stored_shape;
  /// `indices[axis][i]` is the stored tensor's index for the new index `i`, or `fresh` or `zeroed`.
  std::vector<std::vector<int64_t>> indices;

  /// Copies the stored weights, or their optimizer state, to their places among `values`. Both are
  /// laid out as in a checkpoint.
  void copy(std::span<const float> stored, std::span<float> values) const;
  /// Zeroes the weights that have a `zeroed` index.
  void zero_new_weights(std::span<float> weights) const;
};

struct ColumnChange {
  StateLayout stored_layout;  // The tensors and tables for the old columns.
  /// The tensors whose elements may change places, by name. Other tensors load unchanged.
  std::map<std::string, TensorIndexMap> moves;
  /// The tensors and embedding tables that only new columns use, and so are not in the checkpoint.
  std::set<std::string> new_names;
};

}  // namespace edl
