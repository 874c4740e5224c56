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
/// Training's shares come from a sample of about this many records, which keeps the import quick
/// and leaves a standard error below 0.008.
constexpr int64_t share_sample_records = 1 << 14;

using KnownIds = std::shared_ptr<const absl::flat_hash_set<uint64_t>>;
using IdOccurrences = absl::flat_hash_map<uint64_t, int64_t>;

/// An even sample of numbers, which follows no period of the data.
class NumberSample {
 public:
  explicit NumberSample(int64_t one_in) : limit_(std::numeric_limits<uint64_t>::max() / one_in) {}

  [[nodiscard]] bool contains(uint64_t number) const {
    constexpr uint64_t golden_ratio = 0x9E3779B97F4A7C15;
    return number * golden_ratio <= limit_;
  }

 private:
  uint64_t limit_;
};

bool holds_ids(const Column& column) {
  using enum Column::Kind;
  return column.kind == category || column.kind == id || column.kind == indices;
}

/// Calls `visit(id)` for each of an input's ids, as its vocabulary or table would hold the id.
template <typename Visit>
void take_input_ids(const Feature& feature, RecordCursor& record, const Visit& visit) {
  if (feature.column.kind == Column::Kind::indices) {
    record.take_indices(
        [&](uint32_t /*position*/, uint64_t index, float /*weight*/) { visit(index); });
    return;
  }
  record.take_ids(feature.column.list, [&](uint64_t id) {
    if (id != no_id) visit(feature.hash_buckets > 0 ? id % feature.hash_buckets : id);
  });
}

/// Calls `work(thread, first, end)` for even stretches of `records`, each on a thread of its own.
template <typename Work>
void on_stretches(int64_t records, int threads, const Work& work) {
  run_on_threads(threads, [&](int thread) {
    work(thread, records * thread / threads, records * (thread + 1) / threads);
  });
}

int useful_threads(int64_t records, int threads) {
  return static_cast<int>(
      std::max<int64_t>(1, std::min<int64_t>(threads, records / least_records_per_counter)));
}

double share_of(int64_t part, int64_t whole) {
  return whole == 0 ? 0 : std::min(1.0, static_cast<double>(part) / static_cast<double>(whole));
}

/// One thread's counts of one input.
struct InputCounter {
  const Feature* feature = nullptr;
  KnownIds known;               // Null when no value counts as unseen.
  int64_t first_gap_index = 0;  // Every good record before this index has a value.
  ValueCounts counts;

  [[nodiscard]] bool knows(uint64_t id) const {
    if (feature->type == Feature::Type::indices && feature->dense_width > 0) {
      return std::cmp_less(id - feature->first_index, feature->dense_width);
    }
    return !known || known->contains(id);
  }

  /// Moves `record` past the input, and returns whether the input has a value.
  bool take(RecordCursor& record, int64_t number) {
    if (!holds_ids(feature->column)) return !record.take_is_missing(feature->column);
    const int64_t before = counts.values;
    take_input_ids(*feature, record, [&](uint64_t id) {
      if (!knows(id)) {
        ++counts.unseen;
        if (counts.values == before && !counts.first_unseen) counts.first_unseen = number;
      }
      ++counts.values;
    });
    return counts.values > before;
  }

  /// The occurrences that would be unseen had they been left out of training. A
  /// vocabulary that leaves rare values out loses those that only just made it in.
  [[nodiscard]] int64_t barely_seen(const IdOccurrences& occurrences) const {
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

/// Counts the sampled records from index `first` of the selection up to `end`.
void count_stretch(const CountedRecords& records, NumberSample sample, int64_t first, int64_t end,
                   std::vector<InputCounter>& counters) {
  for (InputCounter& counter : counters) counter.first_gap_index = first;
  int64_t good = 0;
  for (int64_t index = first; index < end; ++index) {
    if (!sample.contains(index)) continue;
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

/// Per input, how often each sampled id occurs in all the records. Sampling records instead would
/// make ids look rarer than they are.
std::vector<IdOccurrences> count_occurrences(const std::vector<Feature>& inputs, const Store& store,
                                             const Selection& selection, NumberSample sample,
                                             int threads) {
  threads = useful_threads(selection.size(), threads);
  std::vector counts(threads, std::vector<IdOccurrences>(inputs.size()));
  on_stretches(selection.size(), threads, [&](int thread, int64_t first, int64_t end) {
    for (int64_t index = first; index < end; ++index) {
      RecordCursor record = store.record(selection(index));
      if (record.take_is_bad()) continue;
      for (size_t input = record.skip_absent_columns(); input < inputs.size();
           input += 1 + record.skip_absent_columns()) {
        if (!holds_ids(inputs[input].column)) {
          record.skip(inputs[input].column);
          continue;
        }
        take_input_ids(inputs[input], record, [&](uint64_t id) {
          if (sample.contains(id)) ++counts[thread][input][id];
        });
      }
    }
  });
  for (const std::vector<IdOccurrences>& later : std::span(counts).subspan(1)) {
    for (size_t input = 0; input < inputs.size(); ++input) {
      for (const auto& [id, count] : later[input]) counts[0][input][id] += count;
    }
  }
  return std::move(counts[0]);
}

}  // namespace

void ValueCounts::add(const ValueCounts& later) {
  records += later.records;
  present += later.present;
  values += later.values;
  unseen += later.unseen;
  if (!first_missing) first_missing = later.first_missing;
  if (!first_unseen) first_unseen = later.first_unseen;
}

ValueShares ValueCounts::shares() const {
  ValueShares shares{.missing = share_of(records - present, records)};
  if (values > 0) shares.unseen = share_of(unseen, values);
  return shares;
}

std::vector<ValueCounts> count_values(const Features::Parts& features, const IdsByInput& table_ids,
                                      const CountedRecords& records, int threads) {
  threads = useful_threads(records.count, threads);
  std::vector counters(threads, input_counters(features, table_ids));
  on_stretches(records.count, threads, [&](int thread, int64_t first, int64_t end) {
    count_stretch(records, NumberSample(1), first, end, counters[thread]);
  });
  std::vector<ValueCounts> counts(features.inputs.size());
  for (const std::vector<InputCounter>& of_thread : counters) {
    for (size_t input = 0; input < counts.size(); ++input)
      counts[input].add(of_thread[input].counts);
  }
  return counts;
}

Features with_training_shares(const Features& features, const Store& store,
                              const Selection& selection, int threads) {
  if (!has_table_columns(features.parts())) return features;
  // Records and ids are sampled at one rate, so that their counts can be added.
  const NumberSample sample(ceil_div(selection.size(), share_sample_records));
  std::vector<InputCounter> counters = input_counters(features.parts(), {});
  count_stretch({.store = store, .selection = selection}, sample, 0, selection.size(), counters);
  const std::vector<IdOccurrences> occurrences =
      count_occurrences(features.parts().inputs, store, selection, sample, threads);

  Features::Parts parts = features.parts();
  for (size_t input = 0; input < counters.size(); ++input) {
    InputCounter& counter = counters[input];
    // A dense input with no vocabulary has a place for every hash bucket or index.
    if (counter.known || parts.inputs[input].dense_width == 0) {
      counter.counts.unseen += counter.barely_seen(occurrences[input]);
    }
    parts.inputs[input].training_shares = counter.counts.shares();
  }
  return Features(std::move(parts));
}

}  // namespace edl
