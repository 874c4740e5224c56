#include "core/features/value_counts.h"

#include <algorithm>
#include <limits>
#include <map>
#include <memory>
#include <utility>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "core/base/threads.h"
#include "core/formats/values.h"

namespace edl {
namespace {

constexpr int64_t least_records_per_counter = 1 << 15;
/// Training counts the occurrences of a sample of the distinct ids that covers about this many
/// records, which bounds the memory and leaves a standard error below 0.006.
constexpr int64_t occurrence_sample_records = 1 << 15;

using KnownIds = std::shared_ptr<const absl::flat_hash_set<uint64_t>>;

double share_of(int64_t part, int64_t whole) {
  return whole == 0 ? 0 : std::min(1.0, static_cast<double>(part) / static_cast<double>(whole));
}

/// One thread's counts of one input.
struct InputCounter {
  const Feature* feature = nullptr;
  KnownIds known;               // Null when no value counts as unseen.
  uint64_t sampled_below = 0;   // An id is sampled when its scrambled value is lower.
  int64_t first_gap_index = 0;  // Every good record before this index has a value.
  ValueCounts counts;
  absl::flat_hash_map<uint64_t, int64_t> occurrences;  // Of the sampled ids.

  [[nodiscard]] bool knows(uint64_t id) const {
    if (feature->type == Feature::Type::indices && feature->dense_width > 0) {
      return std::cmp_less(id - feature->first_index, feature->dense_width);
    }
    return !known || known->contains(id);
  }

  /// Moves `record` past the input, and returns whether the input has a value.
  bool take(RecordCursor& record, int64_t number) {
    const Column& column = feature->column;
    const int64_t before = counts.values;
    const auto count_id = [&](uint64_t id) {
      constexpr uint64_t golden_ratio = 0x9E3779B97F4A7C15;
      if (id * golden_ratio < sampled_below) ++occurrences[id];
      if (!knows(id)) {
        ++counts.unseen;
        if (counts.values == before && !counts.first_unseen) counts.first_unseen = number;
      }
      ++counts.values;
    };
    if (column.kind == Column::Kind::indices) {
      record.take_indices([&](uint32_t, uint64_t index, float) { count_id(index); });
    } else if (column.kind == Column::Kind::category || column.kind == Column::Kind::id) {
      record.take_ids(column.list, [&](uint64_t id) {
        if (id != no_id) count_id(feature->hash_buckets > 0 ? id % feature->hash_buckets : id);
      });
    } else {
      return !record.take_is_missing(column);
    }
    return counts.values > before;
  }

  void merge(const InputCounter& later) {
    counts.records += later.counts.records;
    counts.present += later.counts.present;
    counts.values += later.counts.values;
    counts.unseen += later.counts.unseen;
    if (!counts.first_missing) counts.first_missing = later.counts.first_missing;
    if (!counts.first_unseen) counts.first_unseen = later.counts.first_unseen;
    for (const auto& [id, count] : later.occurrences) occurrences[id] += count;
  }

  /// Of the sampled ids, the occurrences that would be unseen had they been left out of training. A
  /// vocabulary that leaves rare values out loses those that only just made it in.
  [[nodiscard]] int64_t barely_seen() const {
    int64_t least_count = 1;
    for (const auto& [id, count] : occurrences) {
      if (!knows(id)) least_count = std::max(least_count, count + 1);
    }
    return least_count * std::ranges::count_if(
                             occurrences, [&](const auto& id) { return id.second == least_count; });
  }
};

std::vector<InputCounter> input_counters(const Features::Parts& features,
                                         const IdsByInput& table_ids) {
  std::map<const uint64_t*, KnownIds> tables;  // Inputs may share a table.
  std::vector<InputCounter> counters(features.inputs.size());
  for (size_t input = 0; input < counters.size(); ++input) {
    const Feature& feature = features.inputs[input];
    counters[input].feature = &feature;
    if (feature.type == Feature::Type::categorical) {
      auto vocabulary = std::make_shared<absl::flat_hash_set<uint64_t>>();
      for (const std::string& text : feature.vocabulary) vocabulary->insert(category_id(text));
      counters[input].known = std::move(vocabulary);
    } else if (input < table_ids.size() && !table_ids[input].empty()) {
      const std::span<const uint64_t> ids = table_ids[input];
      KnownIds& table = tables[ids.data()];
      if (!table) table = std::make_shared<absl::flat_hash_set<uint64_t>>(ids.begin(), ids.end());
      counters[input].known = table;
    }
  }
  return counters;
}

/// Counts the records from index `first` of the selection up to `end`.
void count_stretch(const CountedRecords& records, int64_t first, int64_t end,
                   std::vector<InputCounter>& counters) {
  for (InputCounter& counter : counters) counter.first_gap_index = first;
  int64_t good = 0;
  for (int64_t index = first; index < end; ++index) {
    const int64_t number = records.selection(index);
    RecordCursor record = records.store.record(number);
    if (record.take_is_bad()) continue;
    ++good;
    for (size_t key = 0; key < records.key_columns; ++key) record.take_text();
    for (size_t input = record.skip_absent_columns(); input < counters.size();
         input += 1 + record.skip_absent_columns()) {
      InputCounter& counter = counters[input];
      counter.counts.present += counter.take(record, number) ? 1 : 0;
      if (counter.counts.present == good) counter.first_gap_index = index + 1;
    }
  }
  for (InputCounter& counter : counters) {
    counter.counts.records = good;
    if (counter.counts.present == good) continue;
    int64_t index = counter.first_gap_index;
    while (records.store.record(records.selection(index)).take_is_bad()) ++index;
    counter.counts.first_missing = records.selection(index);
  }
}

std::vector<InputCounter> count_on_threads(const std::vector<InputCounter>& fresh,
                                           const CountedRecords& records, int64_t threads) {
  threads = std::max<int64_t>(1, std::min(threads, records.count / least_records_per_counter));
  std::vector counters(threads, fresh);
  run_on_threads(static_cast<int>(threads), [&](int thread) {
    count_stretch(records, records.count * thread / threads, records.count * (thread + 1) / threads,
                  counters[thread]);
  });
  for (int64_t thread = 1; thread < threads; ++thread) {
    for (size_t i = 0; i < fresh.size(); ++i) counters[0][i].merge(counters[thread][i]);
  }
  return std::move(counters[0]);
}

}  // namespace

ValueShares ValueCounts::shares() const {
  ValueShares shares{.missing = share_of(records - present, records)};
  if (values > 0) shares.unseen = share_of(unseen, values);
  return shares;
}

std::vector<ValueCounts> count_values(const Features::Parts& features, const IdsByInput& table_ids,
                                      const CountedRecords& records, int threads) {
  std::vector<ValueCounts> counts;
  counts.reserve(features.inputs.size());
  for (const InputCounter& counter :
       count_on_threads(input_counters(features, table_ids), records, threads)) {
    counts.push_back(counter.counts);
  }
  return counts;
}

Features with_training_shares(const Features& features, const Store& store,
                              const Selection& selection, int threads) {
  if (!has_table_columns(features.parts())) return features;
  const int64_t one_in = ceil_div(selection.size(), occurrence_sample_records);
  std::vector<InputCounter> counters = input_counters(features.parts(), {});
  for (InputCounter& counter : counters) {
    // Hashed or indexed values of a dense input have no vocabulary or table to be absent from.
    if (!counter.known && counter.feature->dense_width > 0) continue;
    counter.sampled_below = std::numeric_limits<uint64_t>::max() / one_in;
  }
  counters = count_on_threads(
      counters, {.store = store, .selection = selection, .count = selection.size()}, threads);

  Features::Parts parts = features.parts();
  for (size_t input = 0; input < counters.size(); ++input) {
    ValueCounts counts = counters[input].counts;
    counts.unseen += one_in * counters[input].barely_seen();
    parts.inputs[input].training_shares = counts.shares();
  }
  return Features(std::move(parts));
}

}  // namespace edl
