// Carries a checkpoint's tensor over to a model whose input columns or categories have changed.
// `TensorIndexMap::indices` maps each index along each axis of the new tensor to a stored index. An
// index that the checkpoint lacks maps to `fresh` (-1), whose weights start as in a new model, or
// to `zeroed` (-2), whose weights start as zeros.
#include "core/checkpoint/column_change.h"

#include <algorithm>

namespace edl {
namespace {

/// The flat position in the stored tensor of the new tensor's value at `position`. For a value that
/// is not stored, returns `zeroed` if any of its indices maps to `zeroed`, and otherwise `fresh`.
int64_t stored_position(const TensorIndexMap& map, size_t position) {
  int64_t stored = 0;
  int64_t stride = 1;
  int64_t least_index = 0;
  for (size_t axis = map.indices.size(); axis-- > 0;) {
    const int64_t index = map.indices[axis][position % map.indices[axis].size()];
    least_index = std::min(least_index, index);
    stored += index * stride;
    stride *= map.stored_shape[axis];
    position /= map.indices[axis].size();
  }
  return least_index < 0 ? least_index : stored;
}

}  // namespace

void TensorIndexMap::copy(std::span<const float> stored, std::span<float> values) const {
  for (size_t position = 0; position < values.size(); ++position) {
    if (const int64_t from = stored_position(*this, position); from >= 0)
      values[position] = stored[from];
  }
}

void TensorIndexMap::zero_new_weights(std::span<float> weights) const {
  for (size_t position = 0; position < weights.size(); ++position) {
    if (stored_position(*this, position) == zeroed) weights[position] = 0;
  }
}

}  // namespace edl
