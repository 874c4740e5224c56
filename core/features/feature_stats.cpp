#include "core/features/feature_stats.h"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <span>
#include <utility>

#include <absl/container/flat_hash_map.h>

#include "core/base/mapped.h"
#include "core/base/threads.h"
#include "core/features/calendar.h"
#include "core/features/share_sample.h"
#include "core/features/stored_labels.h"

namespace edl {
namespace {

constexpr int64_t stats_block_records = 1 << 16;
constexpr int64_t max_stats_threads = 16;
constexpr size_t small_count_limit = 1024;

/// A place in the dense input, and the index of a bin.
using BinKey = std::pair<uint32_t, uint32_t>;

/// Sums around the first value, which keeps their precision when the mean is large.
class MomentSums {
 public:
  void add(double number, int64_t times) {
    if (count_ == 0) origin_ = number;
    count_ += times;
    number -= origin_;
    sum_ += number * static_cast<double>(times);
    squares_ += number * number * static_cast<double>(times);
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

/// Gathers one column's statistics on one thread.
struct ColumnCounter {
  const Feature* feature = nullptr;
  bool holds_ids = false;  // Tested first, since most of a click log is ids.
  ShareSample sample;
  /// For a column of single numbers with `transform = "log"`: how often the block has each small
  /// whole number, whose log is then taken once. The last element takes all other values, and is
  /// not read.
  std::vector<uint32_t> small_counts;
  MomentSums sums;  // The sums over the current block of records.
  absl::flat_hash_map<uint64_t, int64_t, std::identity> counts;
  /// Hashes its keys, since indices are no hashes.
  absl::flat_hash_map<uint64_t, int64_t> id_counts;
  absl::flat_hash_map<BinKey, NumberBin> index_bins;
  std::vector<NumberBin> number_bins;  // In the order in which they were first needed.
  /// By a bin's index: its position in `number_bins` plus 1, or 0.
  std::vector<uint16_t> bin_positions;

  void add_to_index_bin(uint32_t place, float size) {
    index_bins[{place, NumberBin::index_of(size)}].add({.range = {size, size}, .count = 1});
  }

  void add_to_number_bin(double number, int64_t times) {
    number += 0.0;  // Turns -0 into 0, or else a range would depend on which came first.
    if (bin_positions.empty()) bin_positions.resize(NumberBin::count_of_indices);
    uint16_t& position = bin_positions[NumberBin::index_of(static_cast<float>(number))];
    if (position == 0) {
      number_bins.emplace_back();
      position = number_bins.size();
    }
    number_bins[position - 1].add({.range = {number, number}, .count = times});
  }

  void count_number(double number, int64_t times = 1) {
    if (std::isnan(number)) return;
    if (feature->column.time) {
      for (const int64_t code : calendar_codes(number)) ++counts[code];
    }
    if (feature->log) number = signed_log(number);
    add_to_number_bin(number, times);
    sums.add(feature->outliers.replace(number), times);
  }

  /// Has no branch on whether the number is missing, which cannot be predicted.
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
      if (sample.contains(id)) ++id_counts[id];
    });
  }

  void count(RecordCursor& record) {
    const Column& column = feature->column;
    if (column.kind == Column::Kind::number) {
      for (int64_t i = 0; i < column.width; ++i) count_number(record.take_number(column));
    } else if (feature->type == Feature::Type::categorical) {
      record.take_ids(column.list, [&](uint64_t id) { ++counts[id]; });
    } else if (column.kind == Column::Kind::indices && feature->dense_width > 0) {
      record.take_indices([&](uint32_t /*position*/, uint64_t index, float weight) {
        const uint64_t place = index - feature->first_index;
        if (std::cmp_less(place, feature->dense_width)) add_to_index_bin(place, std::abs(weight));
      });
    } else {
      record.skip(column);
    }
  }
};

/// Returns each column's moments over the block that starts at `first` in the selection. Adds the
/// block's good records to `records`.
std::vector<Moments> count_block(std::vector<ColumnCounter>& counters,
                                 const Features::Parts& features, const Store& store,
                                 const Selection& selection, int64_t first, int64_t& records) {
  const size_t inputs = features.inputs.size();
  for (int64_t i = first; i < std::min(first + stats_block_records, selection.size()); ++i) {
    RecordCursor record = store.record(selection(i));
    if (record.take_is_bad()) continue;
    ++records;
    for (size_t input = record.skip_absent_columns(); input < inputs;
         input += 1 + record.skip_absent_columns()) {
      if (counters[input].holds_ids) {
        counters[input].count_ids(record);
      } else if (!counters[input].small_counts.empty()) {
        counters[input].count_logged(record.take<double>());
      } else {
        counters[input].count(record);
      }
    }
    skip_to_label(features, 0, record);
    for (ColumnCounter& label : std::span(counters).subspan(inputs)) label.count(record);
  }
  return mapped(counters, &ColumnCounter::finish_block);
}

/// Adds what each thread has counted in one column to `stats`.
void merge_counts(const std::vector<std::vector<ColumnCounter>>& counters, size_t column,
                  FeatureStats& stats) {
  std::map<BinKey, NumberBin> bins;
  for (const std::vector<ColumnCounter>& of_thread : counters) {
    for (const auto& [id, count] : of_thread[column].counts) stats.counts[id] += count;
    for (const auto& [id, count] : of_thread[column].id_counts) stats.counts[id] += count;
    for (const auto& [key, bin] : of_thread[column].index_bins) bins[key].add(bin);
    for (const NumberBin& bin : of_thread[column].number_bins)
      bins[{0, NumberBin::index_of(static_cast<float>(bin.range.least))}].add(bin);
  }
  for (const auto& [key, bin] : bins) stats.bins[key.first].push_back(bin);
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
         .sample = ShareSample(selection.size())});
    if (feature.log && feature.column.doubles && feature.column.width == 1)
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
      for (int64_t block = next_block++; block < blocks; block = next_block++) {
        block_moments[block] = count_block(counters[thread], features, store, selection,
                                           block * stats_block_records, block_records[block]);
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
