// For retrieval: the items that each query's id has in the training data. They lie in the cache, so
// a host holds one copy.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/dataset/derived_store.h"

namespace edl {

class SeenItems {
 public:
  /// `field` is the id field that tells the queries apart, with at most one id per record.
  explicit SeenItems(size_t field) : field_(field) {}

  /// Records with no id, or of weight 0, are passed over.
  void add(const DataPass& training);

  /// The distinct `Minibatch::items` that the query of a record has in the training data.
  [[nodiscard]] std::vector<uint64_t> of_record(const Minibatch& minibatch, int64_t row) const;
  /// The share of the training records whose query and item are those of an earlier one.
  [[nodiscard]] double share_of_repeats() const;

 private:
  [[nodiscard]] std::vector<uint64_t> of_query(uint64_t query) const;

  size_t field_;
  std::vector<std::unique_ptr<Store>> stores_;
};

}  // namespace edl
