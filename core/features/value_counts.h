// Counts, for each input feature, the values in the imported records that are missing, and those
// that the model never saw in training.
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
  int64_t records = 0;             // Without the unreadable ones.
  int64_t records_with_value = 0;  // Records in which the column has a value.
  int64_t values = 0;              // Categories, words or ids. A list has several per record.
  int64_t unseen = 0;              // Values that the vocabulary or the embedding table lacks.

  // The numbers of two example records: the first that has no value, and the first whose value (or
  // first list item) is unseen.
  std::optional<int64_t> first_missing;
  std::optional<int64_t> first_unseen;

  void add(const ValueCounts& later);  // `later` counts records that follow those counted here.
  [[nodiscard]] MissingAndUnseenShares shares() const;
};

/// Per input, the ids that its embedding table holds. An input whose span is empty is checked only
/// against its vocabulary, if it has one.
using IdsByInput = std::vector<std::span<const uint64_t>>;

struct CountedRecords {
  const Store& store;      // The imported records.
  Selection selection;     // Either the training records or the held-out ones.
  int64_t count = 0;       // How many of the selection's first records are read.
  size_t key_columns = 0;  // How many record id columns (`data.key`) precede the inputs.
};

/// False for a model whose only input is an image, even an image stored as one column per pixel.
inline bool has_non_image_inputs(const Features::Spec& features) {
  return !features.image.from_numeric_columns &&
         (features.image.shape.empty() || features.inputs.size() > 1);
}

/// One result for each input.
std::vector<ValueCounts> count_values(const Features::Spec& features, const IdsByInput& table_ids,
                                      const CountedRecords& records, int threads);

/// Records in each input its fractions of missing and unseen values in training. The unseen
/// fraction is the Good-Turing estimate for new records of the same distribution: it counts the
/// values that would be unseen if their own record were left out of training.
void fit_missing_and_unseen_shares(const std::vector<FeatureStats>& stats, const Store& store,
                                   const Selection& selection, int threads,
                                   Features::Spec& features);

}  // namespace edl
