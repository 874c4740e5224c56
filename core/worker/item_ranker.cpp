// Evaluates a two-tower retrieval model. Each record has a query and its "own" item, which is the
// right answer, and the own item is ranked among all items by their scores for the query. Items
// that the training data pairs with the query (`seen_`) may be left out. An item's "place" is its
// index in `items_`, and `width_` is the length of an item's or a query's vector.
// A record's `Standing` is its own item's score, and how many items so far beat or tie with it.
#include "core/worker/item_ranker.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/mapped.h"
#include "core/base/maths.h"
#include "core/graph/retrieval_loss.h"
#include "core/job/retrieval.h"
#include "core/tensor/matrix.h"
#include "core/tensor/parallel.h"
#include "core/tensor/reductions.h"

namespace edl {
namespace {

// A block of scores stays in a core's cache. Its size must be fixed, as it decides how sums round.
constexpr int64_t records_per_block = 128;
constexpr int64_t items_per_block = 512;

/// About how many scores one call of `rank` computes: some tens of milliseconds of work.
constexpr int64_t scores_per_slice = int64_t{1} << 24;

std::unique_ptr<Network> network_of_tower(const Plan& plan, Tower tower) {
  return plan.model.cut_after(tower_layer(tower))
      .make_network({.max_records = plan.job.train.minibatch_size, .training = false});
}

/// `weights` has one embedding row per distinct id of the minibatch. A tower's network lists those
/// ids in the same order as the whole model, so it can use the rows as they are.
std::span<const float> tower_vectors(Network& tower, const Minibatch& minibatch,
                                     const WeightsView& weights) {
  tower.collect_ids(minibatch);
  return tower.infer(minibatch, weights).outputs;
}

/// log(eᵃ + eᵇ)
double add_logarithms(double a, double b) {
  return std::max(a, b) + maths::log1p(maths::exp(-std::abs(a - b)));
}

/// `scores` belong to the items from place `first` on. Removes the scores of the items at the
/// sorted places `left_out`, and returns the remaining scores, reordered.
std::span<const float> kept_scores(std::span<float> scores, int64_t first,
                                   const std::vector<int64_t>& left_out) {
  const auto begin = std::ranges::lower_bound(left_out, first);
  auto place = std::ranges::lower_bound(left_out, first + std::ssize(scores));
  while (place != begin) {
    scores[*--place - first] = scores.back();
    scores = scores.first(scores.size() - 1);
  }
  return scores;
}

}  // namespace

ItemRanker::ItemRanker(const Plan& plan)
    : items_(ranked_items(plan)),
      seen_(left_out_items(plan)),
      sorted_weights_(items_.weights()),  // Each item's total weight of training records.
      total_weight_(std::accumulate(sorted_weights_.begin(), sorted_weights_.end(), 0.0)),
      minibatch_size_(plan.job.train.minibatch_size),
      query_network_(network_of_tower(plan, Tower::query)),
      item_network_(network_of_tower(plan, Tower::item)) {
  std::ranges::sort(sorted_weights_);
}

void ItemRanker::set_threads(int threads) {
  threads_ = threads;
  query_network_->set_threads(threads);
  item_network_->set_threads(threads);
}

void ItemRanker::load_items(int64_t index, Minibatch& minibatch) const {
  const int64_t first = index * minibatch_size_;
  items_.load(first, std::min(first + minibatch_size_, items_.size()), minibatch);
}

void ItemRanker::keep_item_vectors(int64_t index, const Minibatch& minibatch,
                                   const WeightsView& weights) {
  const std::span<const float> vectors = tower_vectors(*item_network_, minibatch, weights);
  width_ = std::ssize(vectors) / minibatch.records;
  item_vectors_.resize(items_.size() * width_);
  std::ranges::copy(vectors, item_vectors_.begin() + (index * minibatch_size_ * width_));
}

// Each call scores the next slice of the items. Only the call for the last slice returns a value.
std::optional<wire::MinibatchScores> ItemRanker::rank(const Minibatch& minibatch,
                                                      const WeightsView& weights) {
  if (minibatch.records == 0) return wire::MinibatchScores();
  if (next_item_ == 0) begin_ranking(minibatch, weights);
  const int64_t slice = round_up(ceil_div(scores_per_slice, minibatch.records), items_per_block);
  const int64_t end_item = std::min(next_item_ + slice, items_.size());
  const ComputeScope scope(threads_);
  parallel_for(minibatch.records, end_item - next_item_, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += records_per_block) {
      compare(first, std::min(first + records_per_block, end), end_item);
    }
  });
  next_item_ = end_item % items_.size();
  return next_item_ == 0 ? std::optional(scores_of(minibatch)) : std::nullopt;
}

// Scores each record's own item. An element of a matrix product has the same bits whatever the
// product's shape, so `compare` computes exactly this score again, and the item ties with itself.
void ItemRanker::begin_ranking(const Minibatch& minibatch, const WeightsView& weights) {
  queries_ = tower_vectors(*query_network_, minibatch, weights);
  const ComputeScope scope(/*threads=*/1);
  standings_.assign(minibatch.records, {});
  for (int64_t record = 0; record < minibatch.records; ++record) {
    const int64_t own = items_.place_of(minibatch.items[record]);
    multiply({&queries_[record * width_], 1, width_}, {&item_vectors_[own * width_], width_, 1},
             &standings_[record].score);
    if (!seen_) continue;
    std::vector<int64_t>& left_out = standings_[record].left_out;
    left_out = mapped(seen_->of_record(minibatch, record),
                      [&](uint64_t item) { return items_.place_of(item); });
    std::erase(left_out, own);
    std::ranges::sort(left_out);
  }
}

// Updates these records' standings with the items from `next_item_` up to `end_item`.
void ItemRanker::compare(int64_t first_record, int64_t end_record, int64_t end_item) {
  const Matrix queries{&queries_[first_record * width_], end_record - first_record, width_};
  std::vector<float> scores(queries.rows * items_per_block);
  std::vector<float> log_softmax(items_per_block);
  for (int64_t first = next_item_; first < end_item; first += items_per_block) {
    const int64_t count = std::min(items_per_block, end_item - first);
    multiply(queries, Matrix{&item_vectors_[first * width_], count, width_}.t(), scores.data());
    for (int64_t row = 0; row < queries.rows; ++row) {
      Standing& standing = standings_[first_record + row];
      const std::span<const float> of_query =
          kept_scores(std::span(scores).subspan(row * count, count), first, standing.left_out);
      const int64_t kept = std::ssize(of_query);
      if (kept == 0) continue;
      const float own_score = standing.score;
      uint32_t above = 0;
      uint32_t tied = 0;
#pragma omp simd reduction(+ : above, tied)
      for (int64_t i = 0; i < kept; ++i) {
        above += static_cast<uint32_t>(of_query[i] > own_score);
        tied += static_cast<uint32_t>(of_query[i] == own_score);
      }
      standing.above += above;
      standing.tied += tied;
      softmax_rows(of_query, kept, /*logarithm=*/true, std::span(log_softmax).first(kept));
      // The log-sum-exp of these scores is any score minus its log-softmax.
      const double log_sum = static_cast<double>(of_query[0]) - log_softmax[0];
      standing.log_sum = standing.log_sum ? add_logarithms(*standing.log_sum, log_sum) : log_sum;
    }
  }
}

// Ranks the own item for a baseline that orders the items by popularity, which is their weight.
void ItemRanker::add_popularity(int64_t own, const Standing& standing,
                                wire::ItemRanks& ranks) const {
  const std::vector<double>& weights = items_.weights();
  const auto ties = std::ranges::equal_range(sorted_weights_, weights[own]);
  int64_t above = sorted_weights_.end() - ties.end();
  int64_t tied = std::ssize(ties);
  // Each item's weight is smoothed by adding the mean record weight, so that an item that training
  // never saw has a finite loss.
  const double extra =
      total_weight_ > 0 ? total_weight_ / static_cast<double>(items_.total_records()) : 1;
  double total = total_weight_ + (extra * static_cast<double>(items_.size()));
  for (const int64_t place : standing.left_out) {
    above -= weights[place] > weights[own] ? 1 : 0;
    tied -= weights[place] == weights[own] ? 1 : 0;
    total -= weights[place] + extra;
  }
  ranks.add_above(above);
  ranks.add_tied(tied);
  ranks.add_losses(static_cast<float>(-maths::log((weights[own] + extra) / total)));
}

wire::MinibatchScores ItemRanker::scores_of(const Minibatch& minibatch) const {
  wire::MinibatchScores scores;
  scores.set_records(minibatch.records);
  wire::RetrievalScores& retrieval = *scores.mutable_retrieval();
  retrieval.mutable_items()->Assign(minibatch.items.begin(), minibatch.items.end());
  retrieval.mutable_groups()->Assign(minibatch.groups.begin(), minibatch.groups.end());
  retrieval.mutable_weights()->Assign(minibatch.weights.begin(), minibatch.weights.end());
  for (const Standing& standing : standings_) {
    wire::ItemRanks& ranks = *retrieval.mutable_model();
    ranks.add_above(standing.above);
    ranks.add_tied(standing.tied);
    ranks.add_losses(static_cast<float>(standing.log_sum.value_or(0) - standing.score));
  }
  for (int64_t record = 0; record < minibatch.records; ++record) {
    add_popularity(items_.place_of(minibatch.items[record]), standings_[record],
                   *retrieval.mutable_popularity());
  }
  return scores;
}

}  // namespace edl
