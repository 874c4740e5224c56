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
#include "core/features/number_counter.h"
#include "core/features/stored_labels.h"

namespace edl {
namespace {

constexpr int64_t stats_block_records = 1 << 16;
constexpr int64_t max_stats_threads = 16;
constexpr size_t line_bytes = 64;  // The size of a cache line.
constexpr size_t line_values = line_bytes / sizeof(uint64_t);
constexpr size_t prefetch_distance_bytes = 16 << 10;
constexpr size_t max_tile_records = NumberCounter::max_batch;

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

/// Which of a column's histograms, and which bin in it. A column of numbers has only histogram 0. A
/// column of `index:value` pairs that is expanded to a vector has one for each place in the vector.
using BinKey = std::pair<uint32_t, uint32_t>;

/// Gathers one column's statistics on one thread.
struct ColumnCounter {
  const Feature* feature = nullptr;
  bool holds_ids = false;  // Tested first, since most columns of click data hold ids.
  /// If `holds_ids`, only a subset of the id values, chosen by hash, is counted. Sampling records
  /// instead would make the ids look rarer than they are.
  HashedSample sample;
  NumberCounter numbers;
  IdCounts counts;
  absl::flat_hash_map<BinKey, NumberBin> pair_bins;  // For a column of `index:value` pairs.

  void add_to_histogram(uint32_t place, float magnitude) {
    NumberBin& bin = pair_bins[{place, NumberBin::index_of(magnitude)}];
    bin.add({.range = {magnitude, magnitude}, .count = 1});
  }

  void count_number(double number) {
    if (std::isnan(number)) return;
    if (feature->column.is_timestamp) {
      for (const int64_t code : calendar_codes(number)) counts.add(code);
    }
    numbers.add(number);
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
        if (std::cmp_less(place, feature->dense_width)) add_to_histogram(place, std::abs(weight));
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
        // Like `contains`, but also false for `no_id`, which marks a missing value.
        if (within.contains_id(id)) [[unlikely]]
          counts.add(id);
      });
    }
  }

  void count_numbers(const RecordTile& tile, size_t offset) {
    if (feature->column.is_timestamp) {
      tile.for_each<double>(offset, [&](double number) { count_number(number); });
      return;
    }
    std::array<double, max_tile_records> batch;
    double* next = batch.data();
    tile.for_each<double>(offset, [&](double number) { *next++ = number; });
    std::fill(next, batch.end(), NAN);
    numbers.add_batch(batch, tile.size);
  }
};

/// Feeds records to one thread's column counters: the inputs' counters, followed by the labels'.
class BlockCounter {
 public:
  BlockCounter(const Features::Spec& features, std::vector<ColumnCounter>& counters)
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
    return mapped(counters_, [](ColumnCounter& counter) { return counter.numbers.finish_block(); });
  }

 private:
  /// False for a bad record, which is not counted.
  bool add(RecordCursor&& record) {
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
    // Each column prefetches its share of the records that lie ahead, so that reading memory
    // overlaps with counting.
    const char* ahead = tile_.starts[tile_.size - 1] + prefetch_distance_bytes;
    for (size_t i = 0; i < counters_.size(); ++i) {
      for (size_t line = 0; line <= tile_.size / line_values; ++line, ahead += line_bytes)
        __builtin_prefetch(ahead, 0, 2);
      counters_[i].count(tile_, offset_of(i));
    }
    tile_.size = 0;
  }

  void count_record(RecordCursor& record) {
    const size_t inputs = features_.inputs.size();
    for (size_t input = record.skip_absent_columns(); input < inputs;
         input += 1 + record.skip_absent_columns()) {
      if (counters_[input].holds_ids) {
        counters_[input].count_ids(record);
      } else {
        counters_[input].count(record);
      }
    }
    skip_to_label(features_, /*index=*/0, record);
    for (ColumnCounter& label : std::span(counters_).subspan(inputs)) label.count(record);
  }

  const Features::Spec& features_;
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
    for (const auto& [key, bin] : of_thread[column].pair_bins) bins[key].add(bin);
    for (const NumberBin& bin : of_thread[column].numbers.bins())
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

std::vector<FeatureStats> compute_feature_stats(const Features::Spec& features, const Store& store,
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
         .sample = HashedSample(selection.size()),
         .numbers = NumberCounter(feature)});
  }
  for (const Feature& label : labels)
    fresh.push_back({.feature = &label, .numbers = NumberCounter(label)});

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
