// For retrieval models: lists the items that the training data pairs with each query id, such as a
// user's id. Each training data set gets a Store (a file of records in the data cache) with one
// record per query, sorted by id: the u64 id, the i64 number of the query's training records, and
// the sorted u64 hashes of its distinct items.
#include "core/dataset/seen_items.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include <fmt/core.h>

namespace edl {
namespace {

std::optional<uint64_t> query_of_record(const IdInput& ids, int64_t row) {
  if (ids.offsets[row] == ids.offsets[row + 1]) return std::nullopt;
  return ids.values[ids.offsets[row]];
}

void write_seen_items(const DataPass& training, size_t query_field, StoreWriter& writer) {
  std::vector<std::pair<uint64_t, uint64_t>> pairs;  // A query and an item.
  pairs.reserve(training.data.records);
  training.for_each_minibatch([&](const Minibatch& minibatch) {
    for (int64_t row = 0; row < minibatch.records; ++row) {
      if (!minibatch.weights.empty() && minibatch.weights[row] == 0) continue;
      if (const std::optional<uint64_t> query = query_of_record(minibatch.ids[query_field], row)) {
        pairs.emplace_back(*query, minibatch.items[row]);
      }
    }
  });
  std::ranges::sort(pairs);

  RecordBytes bytes;
  for (auto first = pairs.begin(); first != pairs.end();) {
    const uint64_t query = first->first;
    const auto end =
        std::find_if(first, pairs.end(), [&](const auto& pair) { return pair.first != query; });
    bytes.cut_to(0);
    bytes.put(query);
    bytes.put(int64_t{end - first});
    for (const auto distinct_end = std::unique(first, end); first != distinct_end; ++first) {
      bytes.put(first->second);
    }
    const std::array<uint64_t, 1> record_ends{bytes.size()};
    writer.append(bytes.view(), record_ends);
    first = end;
  }
}

/// Finds the query's record by binary search. The cursor points just past the record's id.
std::optional<RecordCursor> find_query(const Store& store, uint64_t query) {
  for (int64_t low = 0, high = store.records(); low < high;) {
    const int64_t middle = (low + high) / 2;
    RecordCursor record = store.record(middle);
    const auto found = record.take<uint64_t>();
    if (found == query) return record;
    if (found < query) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return std::nullopt;
}

}  // namespace

void SeenItems::add(const DataPass& training) {
  // The text is part of the store's cache key. The lambda runs if the store is missing or damaged.
  stores_.push_back(derived_store(
      fmt::format("items seen by id field {}", query_id_field_), training,
      [&](StoreWriter& writer) { write_seen_items(training, query_id_field_, writer); }));
}

std::vector<uint64_t> SeenItems::of_record(const Minibatch& minibatch, int64_t row) const {
  const std::optional<uint64_t> query = query_of_record(minibatch.ids[query_id_field_], row);
  return query ? of_query(*query) : std::vector<uint64_t>();
}

std::vector<uint64_t> SeenItems::of_query(uint64_t query) const {
  std::vector<uint64_t> items;
  for (const std::unique_ptr<Store>& store : stores_) {
    std::optional<RecordCursor> record = find_query(*store, query);
    if (!record) continue;
    record->take<int64_t>();  // Skips the number of training records.
    while (!record->rest().empty()) items.push_back(record->take<uint64_t>());
  }
  if (stores_.size() > 1) {
    std::ranges::sort(items);
    items.erase(std::ranges::unique(items).begin(), items.end());
  }
  return items;
}

// The share of the training records whose query and item repeat those of an earlier record.
double SeenItems::share_of_repeats() const {
  int64_t records = 0;
  int64_t distinct = 0;
  for (auto store = stores_.begin(); store != stores_.end(); ++store) {
    for (int64_t i = 0; i < (*store)->records(); ++i) {
      RecordCursor record = (*store)->record(i);
      const auto query = record.take<uint64_t>();
      records += record.take<int64_t>();
      const auto has_query = [&](const auto& other) {
        return find_query(*other, query).has_value();
      };
      if (std::none_of(stores_.begin(), store, has_query)) distinct += std::ssize(of_query(query));
    }
  }
  return static_cast<double>(records - distinct) /
         static_cast<double>(std::max<int64_t>(records, 1));
}

}  // namespace edl
