// Lists the distinct items in a two-tower retrieval model's data. An item's place is its index in
// the list. Each data set's items are cached on disk, in a `Store` with one entry per item.
//
// An item is stored as its u64 hash, its ItemCount, a float for each number that the model's item
// tower reads, and for each of that tower's id fields a u32 count and that many u64 ids.
#include "core/dataset/item_list.h"

#include "core/base/maths.h"
#include "core/dataset/derived_store.h"
#include "core/features/features.h"
#include "core/schema/minibatch_reset.h"

namespace edl {
namespace {

/// How many of the records have a given item, and the sum of those records' weights.
struct ItemCount {
  int64_t records = 0;
  double weight = 0;
};

void put_item_inputs(const Schema& schema, Minibatch& minibatch, int64_t row, RecordBytes& bytes) {
  for (size_t field = 0; field < schema.dense.size(); ++field) {
    for (size_t i = 0; const float number : row_of(minibatch.dense[field], row)) {
      if (schema.dense[field].towers[i++] == Tower::item) bytes.put(number);
    }
  }
  for (size_t field = 0; field < schema.ids.size(); ++field) {
    if (schema.ids[field].tower != Tower::item) continue;
    const IdInput& ids = minibatch.ids[field];
    const uint32_t count = ids.offsets[row + 1] - ids.offsets[row];
    bytes.put(count);
    bytes.put_bytes(ids.values.data() + ids.offsets[row], count * sizeof(uint64_t));
  }
}

void take_item_inputs(const Schema& schema, RecordCursor item, int64_t row, Minibatch& minibatch) {
  for (size_t field = 0; field < schema.dense.size(); ++field) {
    for (size_t i = 0; float& number : row_of(minibatch.dense[field], row)) {
      number = schema.dense[field].towers[i++] == Tower::item ? item.take<float>() : 0;
    }
  }
  for (size_t field = 0; field < schema.ids.size(); ++field) {
    IdInput& ids = minibatch.ids[field];
    const uint32_t count = schema.ids[field].tower == Tower::item ? item.take<uint32_t>() : 0;
    for (uint32_t i = 0; i < count; ++i) ids.values.push_back(item.take<uint64_t>());
    ids.offsets.push_back(ids.values.size());
  }
}

/// Writes the data's items in the order of their first records.
void write_items(const DataPass& pass, StoreWriter& writer) {
  struct Entry {
    size_t offset = 0;  // Where `count` is stored in `bytes`.
    ItemCount count;
  };
  absl::flat_hash_map<uint64_t, Entry> entries;
  RecordBytes bytes;
  std::vector<uint64_t> ends;
  pass.for_each_minibatch([&](Minibatch& minibatch) {
    for (int64_t row = 0; row < minibatch.records; ++row) {
      Entry& entry = entries[minibatch.items[row]];
      entry.count.weight += minibatch.weights.empty() ? 1 : minibatch.weights[row];
      if (entry.count.records++ > 0) continue;
      bytes.put(minibatch.items[row]);
      entry.offset = bytes.size();
      bytes.put(entry.count);
      put_item_inputs(pass.features.schema(), minibatch, row, bytes);
      ends.push_back(bytes.size());
    }
  });
  for (const auto& [item, entry] : entries) bytes.replace(entry.offset, entry.count);
  writer.append(bytes.view(), ends);
}

}  // namespace

// `records_` and `weights_` count only training records, by the place of their item.
void ItemList::add(const PreparedData& data, ReadOptions::Use use) {
  const DataPass pass{.data = data, .use = use, .features = features_, .options = options_};
  const Store& store = *stores_.emplace_back(
      derived_store("items", pass, [&](StoreWriter& writer) { write_items(pass, writer); }));
  for (int64_t i = 0; i < store.records(); ++i) {
    RecordCursor item = store.record(i);
    const auto [entry, is_new] = places_.try_emplace(item.take<uint64_t>(), size());
    const auto count = item.take<ItemCount>();
    if (is_new) {
      inputs_.push_back(item);
      records_.push_back(0);
      weights_.push_back(0);
    }
    if (use != ReadOptions::Use::train) continue;
    records_[entry->second] += count.records;
    weights_[entry->second] += count.weight;
    total_records_ += count.records;
  }
}

// Gives each record the log of its item's share of the training records.
void ItemList::add_log_shares(Minibatch& minibatch) const {
  minibatch.item_log_shares.clear();
  for (const uint64_t item : minibatch.items) {
    const double share =
        static_cast<double>(records_[place_of(item)]) / static_cast<double>(total_records_);
    minibatch.item_log_shares.push_back(static_cast<float>(maths::log(share)));
  }
}

void ItemList::load(int64_t first, int64_t end, Minibatch& minibatch) const {
  const Schema& schema = features_.schema();
  reset_minibatch(schema, end - first, minibatch);
  for (int64_t place = first; place < end; ++place) {
    take_item_inputs(schema, inputs_[place], place - first, minibatch);
  }
}

}  // namespace edl
