// Counts, for each input feature, the records in which it is missing and the values that are
// "unseen": absent from the feature's vocabulary or embedding table.
#include "core/features/value_counts.h"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include <absl/container/flat_hash_set.h>

#include "core/base/threads.h"
#include "core/features/hashed_sample.h"
#include "core/formats/values.h"

namespace edl {
namespace {

constexpr int64_t least_records_per_thread = 1 << 15;

using KnownIds = std::shared_ptr<const absl::flat_hash_set<uint64_t>>;

bool holds_ids(const Column& column) {
  using enum Column::Kind;
  return column.kind == category || column.kind == id || column.kind == indices;
}

double share_of(int64_t part, int64_t whole) {
  return whole == 0 ? 0 : std::min(1.0, static_cast<double>(part) / static_cast<double>(whole));
}

/// One thread's counts of one input.
struct InputCounter {
  const Feature* feature = nullptr;
  KnownIds known;               // The ids in its vocabulary or embedding table. May be null.
  int64_t first_gap_index = 0;  // The records counted before this index all have a value.
  ValueCounts counts;

  [[nodiscard]] bool knows(uint64_t id) const {
    if (feature->type == Feature::Type::indices && feature->dense_width > 0) {
      // The feature has no embedding. It reaches the model as `dense_width` floats, one for each
      // index from `first_index` on.
      return std::cmp_less(id - feature->first_index, feature->dense_width);
    }
    return !known || known->contains(id);
  }

  /// Moves `record` past the input, and returns whether the input has a value.
  bool take(RecordCursor& record, int64_t record_number) {
    if (!holds_ids(feature->column)) return !record.take_is_missing(feature->column);
    const int64_t before = counts.values;
    take_input_ids(*feature, record, [&](uint64_t id) {
      if (!knows(id)) {
        ++counts.unseen;
        if (counts.values == before && !counts.first_unseen) counts.first_unseen = record_number;
      }
      ++counts.values;
    });
    return counts.values > before;
  }

  /// Counts the occurrences of sampled ids that would be unseen if their own record were left out
  /// of training. These are the ids that occur once or, if the vocabulary drops rare values, just
  /// often enough to be kept.
  [[nodiscard]] int64_t barely_seen(const FeatureStats& stats, HashedSample sample) const {
    // With a vocabulary, `no_id` (0) means a missing value. Otherwise 0 is a hash bucket or index.
    const auto is_value = [&](uint64_t id) { return id != no_id || !known; };
    int64_t least_count = 1;
    for (const auto& [id, count] : stats.counts) {
      if (is_value(id) && !knows(id)) least_count = std::max(least_count, count + 1);
    }
    int64_t occurrences = 0;
    for (const auto& [id, count] : stats.counts) {
      if (count == least_count && is_value(id) && sample.contains(id)) occurrences += count;
    }
    return occurrences;
  }
};

std::vector<InputCounter> input_counters(const Features::Spec& features,
                                         const IdsByInput& table_ids) {
  std::map<const uint64_t*, KnownIds> tables;  // Inputs may share an embedding table.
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

/// Counts the sampled records at the indexes [first, end) of `records.selection`.
void count_range(const CountedRecords& records, HashedSample sample, int64_t first, int64_t end,
                 std::vector<InputCounter>& counters) {
  for (InputCounter& counter : counters) counter.first_gap_index = first;
  int64_t readable = 0;
  for (int64_t index = first; index < end; ++index) {
    if (!sample.contains(index)) continue;
    const int64_t number = records.selection(index);
    RecordCursor record = records.store.record(number);
    if (record.take_is_bad()) continue;  // The import could not read this record.
    ++readable;
    // Key columns only identify the record.
    for (size_t key = 0; key < records.key_columns; ++key) record.take_text();
    // A sparse record leaves out columns that it lacks. Skipping them returns their number.
    for (size_t input = record.skip_absent_columns(); input < counters.size();
         input += 1 + record.skip_absent_columns()) {
      InputCounter& counter = counters[input];
      counter.counts.records_with_value += counter.take(record, number) ? 1 : 0;
      if (counter.counts.records_with_value == readable) counter.first_gap_index = index + 1;
    }
  }
  for (InputCounter& counter : counters) {
    counter.counts.records = readable;
    if (counter.counts.records_with_value == readable) continue;
    int64_t index = counter.first_gap_index;
    while (records.store.record(records.selection(index)).take_is_bad()) ++index;
    counter.counts.first_missing = records.selection(index);
  }
}

/// Each thread counts one range of the records, with its own copy of `fresh_counters`.
std::vector<ValueCounts> count_sample(const CountedRecords& records, HashedSample sample,
                                      const std::vector<InputCounter>& fresh_counters,
                                      int threads) {
  threads = static_cast<int>(
      std::clamp<int64_t>(records.count / least_records_per_thread, 1, std::max(threads, 1)));
  std::vector counters(threads, fresh_counters);
  run_on_threads(threads, [&](int thread) {
    count_range(records, sample, records.count * thread / threads,
                records.count * (thread + 1) / threads, counters[thread]);
  });
  std::vector<ValueCounts> counts(fresh_counters.size());
  for (const std::vector<InputCounter>& of_thread : counters) {
    for (size_t input = 0; input < counts.size(); ++input)
      counts[input].add(of_thread[input].counts);
  }
  return counts;
}

}  // namespace

void ValueCounts::add(const ValueCounts& later) {
  records += later.records;
  records_with_value += later.records_with_value;
  values += later.values;
  unseen += later.unseen;
  if (!first_missing) first_missing = later.first_missing;
  if (!first_unseen) first_unseen = later.first_unseen;
}

MissingAndUnseenShares ValueCounts::shares() const {
  MissingAndUnseenShares shares{.missing = share_of(records - records_with_value, records)};
  if (values > 0) shares.unseen = share_of(unseen, values);
  return shares;
}

std::vector<ValueCounts> count_values(const Features::Spec& features, const IdsByInput& table_ids,
                                      const CountedRecords& records, int threads) {
  const HashedSample all_records;
  return count_sample(records, all_records, input_counters(features, table_ids), threads);
}

void fit_missing_and_unseen_shares(const std::vector<FeatureStats>& stats, const Store& store,
                                   const Selection& selection, int threads,
                                   Features::Spec& features) {
  if (!has_non_image_inputs(features)) return;
  // Unseen values are counted in a sample of the records, and `barely_seen` ones in a sample of the
  // ids. Both samples have the same rate, so that the two counts can be added.
  const HashedSample sample(selection.size());
  const std::vector<InputCounter> counters = input_counters(features, /*table_ids=*/{});
  std::vector<ValueCounts> counts =
      count_sample({.store = store, .selection = selection, .count = selection.size()}, sample,
                   counters, threads);
  for (size_t input = 0; input < counters.size(); ++input) {
    const InputCounter& counter = counters[input];
    // An input that reaches the model as floats (`dense_width` > 0) and has no vocabulary gets no
    // estimate of unseen values, since it has a float for every hash bucket or index.
    if (counter.known || features.inputs[input].dense_width == 0) {
      counts[input].unseen += counter.barely_seen(stats[input], sample);
    }
    features.inputs[input].missing_and_unseen_shares = counts[input].shares();
  }
}

}  // namespace edl
