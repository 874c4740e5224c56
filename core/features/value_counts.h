// How many of each input's stored values are missing, and how many a model has never seen.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/features/feature_stats.h"
#include "core/store/order.h"
#include "core/store/store.h"

namespace edl {

struct ValueCounts {
  int64_t records = 0;  // Without the unreadable ones.
  int64_t present = 0;  // Records in which the column has a value.
  int64_t values = 0;   // Categories, words or ids. A list has several per record.
  int64_t unseen = 0;   // Values that the vocabulary or the table lacks.

  // Examples, as numbers of records in the store. An unseen example is a record's first value.
  std::optional<int64_t> first_missing;
  std::optional<int64_t> first_unseen;

  void add(const ValueCounts& later);
  [[nodiscard]] ValueShares shares() const;
};

/// Per input, the ids that its embedding table holds. An input with none has no unseen ids.
using IdsByInput = std::vector<std::span<const uint64_t>>;

struct CountedRecords {
  const Store& store;
  Selection selection;
  int64_t count = 0;       // How many of the selection's first records are read.
  size_t key_columns = 0;  // Texts that each record holds before its inputs.
};

/// False for a model whose only input is a picture, even one that is stored a pixel to a column.
inline bool has_table_columns(const Features::Parts& features) {
  return !features.image.from_numbers &&
         (features.image.shape.empty() || features.inputs.size() > 1);
}

/// One result for each input.
std::vector<ValueCounts> count_values(const Features::Parts& features, const IdsByInput& table_ids,
                                      const CountedRecords& records, int threads);

/// Sets each input's `training_shares`. The unseen share is the one to expect of further records
/// from the same source: that of the values which would be unseen if their own record were left out
/// of training (Good and Turing's estimate).
void fit_training_shares(const std::vector<FeatureStats>& stats, const Store& store,
                         const Selection& selection, int threads, Features::Parts& features);

}  // namespace edl
