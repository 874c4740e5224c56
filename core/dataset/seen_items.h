// For retrieval models: the items that the training data pairs with each query id, such as a user's
// id. The lists are files in the data cache, so all processes of a host share one copy.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/dataset/derived_store.h"

namespace edl {

class SeenItems {
 public:
  /// `field` is the index in `Minibatch::ids` of the query's id. A record has at most one such id.
  explicit SeenItems(size_t field) : query_id_field_(field) {}

  /// Adds a training data set. Records with no query id, or of weight 0, are skipped.
  void add(const DataPass& training);

  /// The hashes of the distinct items that the training data pairs with the query of record `row`.
  [[nodiscard]] std::vector<uint64_t> of_record(const Minibatch& minibatch, int64_t row) const;
  /// The share of the training records whose query and item repeat those of an earlier record.
  [[nodiscard]] double share_of_repeats() const;

 private:
  [[nodiscard]] std::vector<uint64_t> of_query(uint64_t query) const;

  size_t query_id_field_;
  std::vector<std::unique_ptr<Store>> stores_;  // One cached file of lists per call of `add`.
};

}  // namespace edl
