#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "core/dataset/item_list.h"
#include "core/dataset/seen_items.h"
#include "core/job/plan.h"
#include "core/protocol/message.h"

namespace edl {

/// Evaluates a retrieval model. Each record pairs a query with an item, and this class finds that
/// item's rank among all items. Items that the training data pairs with the query may be left out.
/// Each worker first computes every item's vector, so ranks do not depend on how the records are
/// divided among workers.
class ItemRanker {
 public:
  explicit ItemRanker(const Plan& plan);

  [[nodiscard]] int64_t item_minibatches() const {
    return ceil_div(items_.size(), minibatch_size_);
  }
  /// Fills `minibatch` with the items of minibatch `index`, which is below `item_minibatches()`.
  void load_items(int64_t index, Minibatch& minibatch) const;
  /// Must be called for every minibatch of items before `rank`, with the same step's weights.
  void keep_item_vectors(int64_t index, const Minibatch& minibatch, const WeightsView& weights);

  /// Compares the queries with the next slice of the items, and returns nothing until the last
  /// slice is done. Until then, call it again with the same arguments. A slice is short, so a
  /// worker that has many items to go through does not seem to hang.
  std::optional<wire::MinibatchScores> rank(const Minibatch& minibatch, const WeightsView& weights);

  void set_threads(int threads);

 private:
  /// The score of a record's own item, and how many items so far scored above it or tied with it.
  struct Standing {
    float score = 0;
    uint32_t above = 0;
    uint32_t tied = 0;
    std::optional<double> log_sum;  // The logarithm of the sum of the scores' exponentials.
    std::vector<int64_t> left_out;  // Sorted indices of items to skip. Never the record's own item.
  };

  void begin_ranking(const Minibatch& minibatch, const WeightsView& weights);
  /// Updates these records' standings with the items from `next_item_` up to `end_item`.
  void compare(int64_t first_record, int64_t end_record, int64_t end_item);
  /// Appends the rank of the item at index `own` under a baseline that ranks by popularity.
  void add_popularity(int64_t own, const Standing& standing, wire::ItemRanks& ranks) const;
  [[nodiscard]] wire::MinibatchScores scores_of(const Minibatch& minibatch) const;

  ItemList items_;
  std::optional<SeenItems> seen_;  // The items that the training data pairs with each query.
  /// The items' popularities, ascending. Each is the summed sample weight of its training records.
  std::vector<double> sorted_weights_;
  double total_weight_ = 0;
  int64_t minibatch_size_;
  int threads_ = 1;
  std::unique_ptr<Network> query_network_;
  std::unique_ptr<Network> item_network_;

  int64_t width_ = 0;                // The floats in an item's or a query's vector.
  std::vector<float> item_vectors_;  // [items, width]
  std::span<const float> queries_;   // [records, width]
  std::vector<Standing> standings_;  // By record.
  int64_t next_item_ = 0;            // Where the next slice starts.
};

}  // namespace edl
