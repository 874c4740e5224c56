// Computes the statistics from which features are fitted: moments, histograms and counts of ids.
// Threads take blocks of consecutive imported records from the store, the cache file that holds
// them. A record is "dense" if it stores every column, and "bad" if it is unusable.
#include "core/features/feature_stats.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <numeric>
#include <span>
#include <utility>

#include <absl/container/flat_hash_map.h>

#include "core/base/mapped.h"
#include "core/base/threads.h"
#include "core/features/calendar.h"
#include "core/features/hashed_sample.h"
#include "core/features/id_counts.h"
#include "core/features/stored_labels.h"

namespace edl {
namespace {

constexpr int64_t stats_block_records = 1 << 16;
constexpr int64_t max_stats_threads = 16;
constexpr size_t small_count_limit = 1024;
constexpr size_t max_tile_records = 64;

/// A tile is a few dense records of equal size. They are counted a column at a time, in loops with
/// few branches.
struct RecordTile {
  std::array<const char*, max_tile_records> starts{};
  size_t size = 0;

  /// Calls `visit` with each record's value at `offset`.
  template <typename Value, typename Visit>
  [[gnu::always_inline]] void for_each(size_t offset, const Visit& visit) const {
#pragma GCC unroll 4
    for (const char* start : std::span(starts).first(size)) {
      Value value{};
      std::memcpy(&value, start + offset, sizeof value);
      visit(value);
    }
  }
};

/// A float's position in a column's dense vector (0 for a column of numbers), and a histogram bin's
/// index.
using BinKey = std::pair<uint32_t, uint32_t>;

/// Sums for the mean and variance. They are taken relative to the first value, which keeps them
/// precise when the mean is large.
class MomentSums {
 public:
  void add(double number, int64_t times) {
    if (count_ == 0) origin_ = number;
    count_ += times;
    number -= origin_;
    sum_ += number * static_cast<double>(times);
    squares_ += number * number * static_cast<double>(times);
  }

  /// Equivalent to `add(replace(number), 1)` for each number, in order.
  template <typename Replace>
  void add_each(std::span<const double> numbers, const Replace& replace) {
    if (numbers.empty()) return;
    if (count_ == 0) origin_ = replace(numbers[0]);
    count_ += std::ssize(numbers);
    double sum = sum_;
    double squares = squares_;
    for (const double origin = origin_; const double number : numbers) {
      const double gap = replace(number) - origin;
      sum += gap;
      squares += gap * gap;
    }
    sum_ = sum;
    squares_ = squares;
  }

  [[nodiscard]] Moments moments() const {
    if (count_ == 0) return {};
    const auto count = static_cast<double>(count_);
    return {.count = count,
            .mean = origin_ + (sum_ / count),
            .squared_deviations = std::max(0.0, squares_ - (sum_ * sum_ / count))};
  }

 private:
  int64_t count_ = 0;
  double origin_ = 0;
  double sum_ = 0;
  double squares_ = 0;
};

/// A histogram of one column's numbers, by sign and exponent. A bin takes memory only once used.
class NumberBins {
 public:
  void add(double number, int64_t times) {
    if (bins_.empty()) start();
    add_to_started(number, times);
  }

  void add_each(std::span<const double> numbers) {
    if (bins_.empty()) start();
#pragma GCC unroll 4
    for (const double number : numbers) add_to_started(number, 1);
  }

  /// The used bins, in no order. `NumberBin::index_of` may give two of them the same index.
  [[nodiscard]] std::span<const NumberBin> bins() const {
    return std::span(bins_).subspan(bins_.empty() ? 0 : 1);
  }

 private:
  static uint32_t sign_and_exponent(double number) {
    return std::bit_cast<uint32_t>(static_cast<float>(number) + 0.0F) >> 23U;  // -0 counts as 0.
  }

  void start() {
    bins_.emplace_back();
    positions_.resize(NumberBin::max_bins);
  }

  [[gnu::always_inline]] void add_to_started(double number, int64_t times) {
    NumberBin& bin = bins_[positions_[sign_and_exponent(number)]];
    if (number >= bin.range.least && number <= bin.range.most) [[likely]] {
      bin.count += times;
    } else {
      widen(number, times);
    }
  }

  [[gnu::noinline]] void widen(double number, int64_t times) {
    uint16_t& position = positions_[sign_and_exponent(number)];
    if (position == 0) {
      position = bins_.size();
      bins_.emplace_back();
    }
    number += 0.0;  // Turns -0 into 0, so that a bin's range does not depend on record order.
    bins_[position].add({.range = {number, number}, .count = times});
  }

  std::vector<NumberBin> bins_;      // The first stays empty, and stands for all unused bins.
  std::vector<uint16_t> positions_;  // Maps a number's sign and exponent to an index in `bins_`.
};

/// Gathers one column's statistics on one thread.
struct ColumnCounter {
  const Feature* feature = nullptr;
  bool holds_ids = false;  // Tested first, since most columns of click data hold ids.
  HashedSample sample;     // If `holds_ids`, only the ids in this sample are counted.
  /// For a column of single numbers with `transform = "log"`: how often the block has each small
  /// whole number, so that its log is taken only once. The last element counts all other values,
  /// and is not read.
  std::vector<uint32_t> small_counts;
  MomentSums sums;  // The sums over the current block of records.
  IdCounts counts;
  absl::flat_hash_map<BinKey, NumberBin> index_bins;
  NumberBins number_bins;

  void add_to_index_bin(uint32_t place, float size) {
    index_bins[{place, NumberBin::index_of(size)}].add({.range = {size, size}, .count = 1});
  }

  void count_number(double number, int64_t times = 1) {
    if (std::isnan(number)) return;
    if (feature->column.is_timestamp) {
      for (const int64_t code : calendar_codes(number)) counts.add(code);
    }
    if (feature->takes_signed_log) number = signed_log(number);
    number_bins.add(number, times);
    sums.add(feature->outliers.replace(number), times);
  }

  /// Counts a number of a log-transformed column, in `small_counts` if it is small and whole. There
  /// is no branch on whether the number is missing, since the CPU could not predict that branch.
  void count_logged(double number) {
    const double tallied = std::isnan(number) ? small_count_limit : number;
    const auto whole = static_cast<size_t>(std::clamp<double>(tallied, 0, small_count_limit));
    ++small_counts[static_cast<double>(whole) == tallied ? whole : small_count_limit];
    if (std::islessgreater(number, std::min<double>(whole, small_count_limit - 1)))
      count_number(number);
  }

  Moments finish_block() {
    for (size_t whole = 0; whole + 1 < small_counts.size(); ++whole) {
      if (small_counts[whole] > 0)
        count_number(static_cast<double>(whole), std::exchange(small_counts[whole], 0));
    }
    return std::exchange(sums, {}).moments();
  }

  void count_ids(RecordCursor& record) {
    take_input_ids(*feature, record, [&](uint64_t id) {
      if (sample.contains(id)) counts.add(id);
    });
  }

  void count(RecordCursor& record) {
    const Column& column = feature->column;
    if (column.kind == Column::Kind::number) {
      for (int64_t i = 0; i < column.width; ++i) count_number(record.take_number(column));
    } else if (feature->type == Feature::Type::categorical) {
      record.take_ids(column.is_list, [&](uint64_t id) { counts.add(id); });
    } else if (column.kind == Column::Kind::indices && feature->dense_width > 0) {
      record.take_indices([&](uint32_t /*position*/, uint64_t index, float weight) {
        const uint64_t place = index - feature->first_index;
        if (std::cmp_less(place, feature->dense_width)) add_to_index_bin(place, std::abs(weight));
      });
    } else {
      record.skip(column);
    }
  }

  /// Counts this column in all of a tile's records. Each has one 8-byte value for it, at `offset`.
  void count(const RecordTile& tile, size_t offset) {
    if (feature->column.kind == Column::Kind::number) {
      count_numbers(tile, offset);
    } else if (!holds_ids) {
      tile.for_each<uint64_t>(offset, [&](uint64_t id) { counts.add(id); });
    } else if (const uint64_t buckets = feature->hash_buckets; buckets > 0) {
      tile.for_each<uint64_t>(offset, [&](uint64_t id) {
        if (sample.contains(id % buckets) && id != no_id) counts.add(id % buckets);
      });
    } else {
      tile.for_each<uint64_t>(offset, [this, within = sample](uint64_t id) {
        if (within.contains_id(id)) [[unlikely]]
          counts.add(id);
      });
    }
  }

  void count_numbers(const RecordTile& tile, size_t offset) {
    // Missing numbers are dropped without a branch, which the CPU could not predict.
    std::array<double, max_tile_records> packed;
    size_t present = 0;
    tile.for_each<double>(offset, [&](double number) {
      packed[present] = number;
      present += static_cast<size_t>(!std::isnan(number));
    });
    const std::span<const double> numbers = std::span(packed).first(present);
    const OutlierBounds& outliers = feature->outliers;
    if (!small_counts.empty()) {
      for (const double number : numbers) count_logged(number);
    } else if (feature->takes_signed_log || feature->column.is_timestamp) {
      for (const double number : numbers) count_number(number);
    } else if (outliers.below == -HUGE_VAL && outliers.above == HUGE_VAL) {
      number_bins.add_each(numbers);
      sums.add_each(numbers, std::identity());
    } else {
      number_bins.add_each(numbers);
      sums.add_each(numbers, [&](double number) { return outliers.replace(number); });
    }
  }
};

/// Feeds records to one thread's column counters: the inputs' counters, followed by the labels'.
class BlockCounter {
 public:
  BlockCounter(const Features::Parts& features, std::vector<ColumnCounter>& counters)
      : features_(features), counters_(counters) {
    const auto has_eight_bytes = [](const ColumnCounter& counter) {
      const Column& column = counter.feature->column;
      if (column.kind == Column::Kind::number) return column.stores_doubles && column.width == 1;
      return (column.kind == Column::Kind::category || column.kind == Column::Kind::id) &&
             !column.is_list;
    };
    if (std::ranges::all_of(counters, has_eight_bytes)) dense_bytes_ = offset_of(counters.size());
  }

  /// Counts the records [first, end) of the selection, and returns how many were not bad.
  int64_t add_records(const Store& store, const Selection& selection, int64_t first, int64_t end) {
    int64_t good = 0;
    for (int64_t i = first; i < end; ++i) good += add(store.record(selection(i))) ? 1 : 0;
    return good;
  }

  /// Each column's moments over the records since the last call.
  std::vector<Moments> finish_block() {
    count_tile();
    return mapped(counters_, &ColumnCounter::finish_block);
  }

 private:
  /// False for a bad record, which is not counted.
  bool add(RecordCursor record) {
    const std::string_view bytes = record.rest();
    if (bytes.size() == dense_bytes_ && bytes.starts_with(static_cast<char>(RecordForm::dense))) {
      tile_.starts[tile_.size++] = bytes.data();
      if (tile_.size == max_tile_records) count_tile();
      return true;
    }
    if (record.take_is_bad()) return false;
    count_tile();  // Earlier records go first, since a sum's rounding depends on their order.
    count_record(record);
    return true;
  }

  /// A column's byte offset in a dense record whose columns all take 8 bytes.
  [[nodiscard]] size_t offset_of(size_t column) const {
    const bool follows_weight =
        column >= features_.inputs.size() && !features_.weight_column.empty();
    return sizeof(RecordForm) + (column * sizeof(uint64_t)) + (follows_weight ? sizeof(float) : 0);
  }

  void count_tile() {
    if (tile_.size == 0) return;
    for (size_t i = 0; i < counters_.size(); ++i) counters_[i].count(tile_, offset_of(i));
    tile_.size = 0;
  }

  void count_record(RecordCursor& record) {
    const size_t inputs = features_.inputs.size();
    for (size_t input = record.skip_absent_columns(); input < inputs;
         input += 1 + record.skip_absent_columns()) {
      if (counters_[input].holds_ids) {
        counters_[input].count_ids(record);
      } else if (!counters_[input].small_counts.empty()) {
        counters_[input].count_logged(record.take<double>());
      } else {
        counters_[input].count(record);
      }
    }
    skip_to_label(features_, 0, record);
    for (ColumnCounter& label : std::span(counters_).subspan(inputs)) label.count(record);
  }

  const Features::Parts& features_;
  std::vector<ColumnCounter>& counters_;
  size_t dense_bytes_ = 0;  // The size of a record that goes into a tile, or 0 if none does.
  RecordTile tile_;
};

/// Adds what each thread has counted in one column to `stats`.
void merge_counts(const std::vector<std::vector<ColumnCounter>>& counters, size_t column,
                  FeatureStats& stats) {
  std::map<BinKey, NumberBin> bins;
  for (const std::vector<ColumnCounter>& of_thread : counters) {
    of_thread[column].counts.for_each(
        [&](uint64_t id, int64_t count) { stats.counts[id] += count; });
    for (const auto& [key, bin] : of_thread[column].index_bins) bins[key].add(bin);
    for (const NumberBin& bin : of_thread[column].number_bins.bins())
      bins[{0, NumberBin::index_of(static_cast<float>(bin.range.least))}].add(bin);
  }
  for (const auto& [key, bin] : bins) stats.histograms[key.first].push_back(bin);
}

}  // namespace

void Moments::add(const Moments& other) {
  if (other.count == 0) return;
  const double gap = other.mean - mean;
  const double share = other.count / (count + other.count);
  squared_deviations += other.squared_deviations + (gap * gap * count * share);
  mean += gap * share;
  count += other.count;
}

double Moments::scale() const {
  constexpr double least_deviation = 1e-30;  // Its inverse still fits a float.
  const double deviation = count > 0 ? std::sqrt(squared_deviations / count) : 0;
  return deviation > least_deviation ? deviation : 1;
}

std::vector<FeatureStats> compute_feature_stats(const Features::Parts& features, const Store& store,
                                                const Selection& selection,
                                                const PrepareContext& context) {
  const std::vector<Feature> labels = mapped(features.labels, [](const LabelFeature& label) {
    return Feature{.type = label.task == Task::regression ? Feature::Type::numeric
                                                          : Feature::Type::categorical,
                   .column = label.column,
                   .outliers = label.outliers};
  });
  std::vector<ColumnCounter> fresh;
  fresh.reserve(features.inputs.size() + labels.size());
  for (const Feature& feature : features.inputs) {
    fresh.push_back(
        {.feature = &feature,
         .holds_ids = feature.type == Feature::Type::ids ||
                      (feature.type == Feature::Type::indices && feature.dense_width == 0),
         .sample = HashedSample(selection.size())});
    if (feature.takes_signed_log && feature.column.stores_doubles && feature.column.width == 1)
      fresh.back().small_counts.resize(small_count_limit + 1);
  }
  for (const Feature& label : labels) fresh.push_back({.feature = &label});

  const int64_t blocks = ceil_div(selection.size(), stats_block_records);
  const auto threads = std::clamp<int64_t>(context.threads, 1, std::min(blocks, max_stats_threads));
  std::vector counters(threads, fresh);
  std::vector<std::vector<Moments>> block_moments(blocks);
  std::vector<int64_t> block_records(blocks);
  std::atomic<int64_t> next_block = 0;
  run_on_threads(static_cast<int>(threads), [&](int thread) {
    try {
      BlockCounter counter(features, counters[thread]);
      for (int64_t block = next_block++; block < blocks; block = next_block++) {
        const int64_t end = std::min((block + 1) * stats_block_records, selection.size());
        block_records[block] =
            counter.add_records(store, selection, block * stats_block_records, end);
        block_moments[block] = counter.finish_block();
        if (thread > 0 || !context.progress) continue;
        context.progress("fitting", store.bytes() / blocks * (block + 1), store.bytes());
      }
    } catch (...) {
      next_block = blocks;
      throw;
    }
  });

  std::vector<FeatureStats> feature_stats(
      fresh.size(), {.records = std::reduce(block_records.begin(), block_records.end())});
  for (size_t i = 0; i < feature_stats.size(); ++i) {
    for (const std::vector<Moments>& moments : block_moments)
      feature_stats[i].moments.add(moments[i]);
    merge_counts(counters, i, feature_stats[i]);
  }
  return feature_stats;
}

}  // namespace edl
