#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/base/shape.h"

namespace edl {

struct DenseInput {
  std::string name;
  Shape shape;                // One record's shape.
  std::vector<float> values;  // [records, shape...]
};

/// Holds the place of a sequence's item that is missing or unknown. It has no row in any table.
inline constexpr uint64_t gap_id = UINT64_MAX;

/// Record r holds `values[offsets[r] .. offsets[r + 1])`. A record with no id embeds as zeros.
struct IdInput {
  std::string name;
  std::vector<uint64_t> values;
  std::vector<uint32_t> offsets;  // [records + 1]
  std::vector<float> weights;     // One per value, or empty for all ones.
};

/// Named tensors, in the schema's order. Loading into a minibatch again reuses its memory.
struct Minibatch {
  int64_t records = 0;  // Without the skipped ones, so it may be 0.
  std::vector<DenseInput> dense;
  std::vector<IdInput> ids;
  /// [targets, records]: a class's index, a standardised number, or NaN where a task's label is
  /// missing. Empty for prediction.
  std::vector<float> labels;
  std::vector<float> weights;  // One per record, or empty for all ones.
  /// When scoring: a hash of each record's `data.group`, if the job sets that key.
  std::vector<uint64_t> groups;

  /// For retrieval, per record: a hash that identifies its item and, when training, the logarithm
  /// of that item's share of the training records.
  std::vector<uint64_t> items;
  std::vector<float> item_log_shares;

  std::vector<int64_t> skipped;   // The bad records' rows, counted from 0 among all records.
  std::vector<std::string> keys;  // For prediction: [all records, columns of `data.key`].

  [[nodiscard]] std::span<const float> labels_of(size_t target) const {
    return std::span(labels).subspan(target * records, records);
  }
};

}  // namespace edl
