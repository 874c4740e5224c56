#pragma once

#include <cstdint>
#include <span>

#include "core/schema/minibatch.h"
#include "core/schema/schema.h"

namespace edl {

/// Prepares `minibatch` to be filled, reusing its memory. Names the inputs, sizes the dense inputs
/// for `records` without clearing them, and empties the id inputs, labels, weights and `groups`
/// (each record's group, for per-group metrics). Leaves `skipped` (the bad records) and `keys` (the
/// values to copy into predictions) unchanged.
inline void reset_minibatch(const Schema& schema, int64_t records, Minibatch& minibatch) {
  minibatch.records = records;
  minibatch.dense.resize(schema.dense.size());
  for (size_t i = 0; i < schema.dense.size(); ++i) {
    DenseInput& input = minibatch.dense[i];
    input.name = schema.dense[i].name;
    input.shape = schema.dense[i].shape;
    input.values.resize(records * element_count(input.shape));
  }
  minibatch.ids.resize(schema.ids.size());
  for (size_t i = 0; i < schema.ids.size(); ++i) {
    IdInput& input = minibatch.ids[i];
    input.name = schema.ids[i].name;
    input.values.clear();
    input.offsets.assign(1, 0);
    input.weights.clear();
  }
  minibatch.labels.clear();
  minibatch.weights.clear();
  minibatch.groups.clear();
}

inline std::span<float> row_of(DenseInput& input, size_t record) {
  const size_t width = element_count(input.shape);
  return std::span(input.values).subspan(record * width, width);
}

}  // namespace edl
