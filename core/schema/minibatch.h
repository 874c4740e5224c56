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

/// The id that stands in for a missing or unknown item of a sequence. No embedding table has a row
/// for it.
inline constexpr uint64_t gap_id = UINT64_MAX;

/// Record r holds `values[offsets[r] .. offsets[r + 1])`. A record with no id embeds as zeros.
struct IdInput {
  std::string name;
  std::vector<uint64_t> values;
  std::vector<uint32_t> offsets;  // [records + 1]
  std::vector<float> weights;     // One per value, or empty for all ones.
};

/// The model's inputs and labels for a batch of records. `dense` and `ids` are in the order of the
/// model's input schema. Loading into a minibatch again reuses its memory.
struct Minibatch {
  int64_t records = 0;  // Does not count the bad records in `skipped`, so it may be 0.
  std::vector<DenseInput> dense;
  std::vector<IdInput> ids;
  /// [targets, records]: a class's index, a standardised number, or NaN where a task's label is
  /// missing. Empty for prediction.
  std::vector<float> labels;
  std::vector<float> weights;  // One per record, or empty for all ones.
  /// When evaluating per-group metrics such as NDCG: a hash of each record's value in the column
  /// that the job names in `data.group`.
  std::vector<uint64_t> groups;

  /// For retrieval, per record: a hash that identifies its item and, when training, the logarithm
  /// of that item's share of the training records.
  std::vector<uint64_t> items;
  std::vector<float> item_log_shares;

  /// The positions of the records that were left out as bad (unusable), counted from 0 among the
  /// minibatch's good and bad records.
  std::vector<int64_t> skipped;
  /// For prediction: the values that identify each record, as [good and bad records, columns of
  /// `data.key`].
  std::vector<std::string> keys;

  [[nodiscard]] std::span<const float> labels_of(size_t target) const {
    return std::span(labels).subspan(target * records, records);
  }
};

}  // namespace edl
