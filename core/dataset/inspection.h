// Gathers statistics and samples from prepared data, whose files have been parsed into the cache.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/dataset/dataset.h"
#include "core/features/record_sample.h"
#include "core/features/value_counts.h"
#include "core/store/prepare_context.h"

namespace edl {

/// Prepared data, with all that it was prepared from.
struct InspectedData {
  const PreparedData& data;
  ReadOptions::Use use;  // Whether it is read to train, evaluate or predict on.
  const DataOptions& options;
  const Features& features;
  const PrepareContext& context;
};

/// Counts, in the first `records` records, each input's missing values and those unseen in
/// training. `table_ids` lists the ids in each input's embedding table. Returns nothing for
/// synthetic or image data.
std::vector<ValueCounts> count_values(const InspectedData& inspected, const IdsByInput& table_ids,
                                      int64_t records);

/// A copy of the features whose `training_shares`, the rates of missing and unseen values that
/// later data is compared with, are measured on these records.
Features with_training_shares(const InspectedData& inspected);

/// For each target (a thing that the model predicts), the total weight of the records of each
/// class. A regression has no classes.
std::vector<std::vector<double>> class_totals(const InspectedData& inspected);

/// The data must be training data from files. `label` is an index among the features' labels.
RecordSample sample_records(const InspectedData& inspected, size_t label);

/// For data to predict on: whether each of the columns that identify a record (`data.key`) holds
/// nothing but 64-bit integers, spelt without a plus sign or leading zeros.
std::vector<bool> find_integer_keys(const InspectedData& inspected);

struct CellPlace {
  size_t input = 0;    // The position among the features' inputs.
  int64_t record = 0;  // The record's number among the cached records.
};

/// The cells as the files spell them, or "" for a cell that the files lack. The cache keeps only
/// hashes and numbers, so this reads the files again.
std::vector<std::string> cell_texts(const InspectedData& inspected,
                                    const std::vector<CellPlace>& places);

}  // namespace edl
