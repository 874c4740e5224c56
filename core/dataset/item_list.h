// The distinct items in a two-tower retrieval model's data, each with its input features and its
// number of records. An item's "place" is its index in the list. One pass over a data set finds its
// items, and a cache on disk keeps them for all processes of a host.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "core/dataset/dataset.h"
#include "core/store/store.h"

namespace edl {

class ItemList {
 public:
  /// Both arguments must outlive the list.
  ItemList(const Features& features, const DataOptions& options)
      : features_(features), options_(options) {}

  /// Appends the items that are new, each with the inputs of its first record. The records are
  /// counted only if `use` is `train`.
  void add(const PreparedData& data, ReadOptions::Use use);

  [[nodiscard]] int64_t size() const { return std::ssize(records_); }
  /// `item` is the hash that identifies an item. It must be from data that was added.
  [[nodiscard]] int64_t place_of(uint64_t item) const { return places_.at(item); }
  /// For each item, by its place: the sum of its training records' weights.
  [[nodiscard]] const std::vector<double>& weights() const { return weights_; }
  [[nodiscard]] int64_t total_records() const { return total_records_; }

  /// Sets a training minibatch's `item_log_shares`: the log of each item's share of the records.
  void add_log_shares(Minibatch& minibatch) const;
  /// Loads the items at the places [first, end) as records whose query features have no values.
  void load(int64_t first, int64_t end, Minibatch& minibatch) const;

 private:
  const Features& features_;
  const DataOptions& options_;
  std::vector<std::unique_ptr<Store>> stores_;  // The cached items of each added data set.
  absl::flat_hash_map<uint64_t, int64_t> places_;
  std::vector<RecordCursor> inputs_;  // Each item's input features, by place, within `stores_`.
  std::vector<int64_t> records_;      // Each item's number of training records, by place.
  std::vector<double> weights_;
  int64_t total_records_ = 0;
};

}  // namespace edl
