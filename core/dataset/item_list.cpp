// An item is stored as its u64 hash, its i64 records, a float for each of its tower's numbers, and
// for each of its tower's id fields a u32 count and as many u64.
#include "core/dataset/item_list.h"

#include "core/base/maths.h"
#include "core/dataset/locator.h"
#include "core/features/data_options.h"
#include "core/features/features.h"
#include "core/schema/minibatch_reset.h"

namespace edl {
namespace {

void put_item_inputs(const Schema& schema, Minibatch& minibatch, int64_t row, RecordBytes& bytes) {
  for (size_t field = 0; field < schema.dense.size(); ++field) {
    for (size_t place = 0; const float number : row_of(minibatch.dense[field], row)) {
      if (schema.dense[field].towers[place++] == Tower::item) bytes.put(number);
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
    for (size_t place = 0; float& number : row_of(minibatch.dense[field], row)) {
      number = schema.dense[field].towers[place++] == Tower::item ? item.take<float>() : 0;
    }
  }
  for (size_t field = 0; field < schema.ids.size(); ++field) {
    IdInput& ids = minibatch.ids[field];
    const uint32_t count = schema.ids[field].tower == Tower::item ? item.take<uint32_t>() : 0;
    for (uint32_t i = 0; i < count; ++i) ids.values.push_back(item.take<uint64_t>());
    ids.offsets.push_back(ids.values.size());
  }
}

/// Returns the name of a new store of the data's items, in the order of their first records.
std::string store_items(const PreparedData& data, ReadOptions::Use use, const Features& features,
                        DataOptions options, const std::string& cache_folder) {
  constexpr int64_t records_at_once = 1024;
  options.shuffle = false;
  const std::unique_ptr<Dataset> dataset =
      open_dataset(data, features, options, {.use = use, .minibatch_size = records_at_once});
  struct Count {
    size_t offset = 0;  // Where it is stored.
    int64_t records = 0;
  };
  absl::flat_hash_map<uint64_t, Count> counts;
  RecordBytes bytes;
  std::vector<uint64_t> ends;
  Minibatch minibatch;
  for (int64_t index = 0; index < ceil_div(data.records, records_at_once); ++index) {
    dataset->load(/*pass=*/0, index, minibatch);
    for (int64_t row = 0; row < minibatch.records; ++row) {
      Count& count = counts[minibatch.items[row]];
      if (count.records++ > 0) continue;
      bytes.put(minibatch.items[row]);
      count.offset = bytes.size();
      bytes.put(count.records);
      put_item_inputs(features.schema(), minibatch, row, bytes);
      ends.push_back(bytes.size());
    }
  }
  for (const auto& [item, count] : counts) bytes.replace(count.offset, count.records);
  StoreWriter writer(cache_folder);
  writer.append(bytes.view(), ends);
  return writer.publish();
}

/// Null if the store is missing or damaged.
std::unique_ptr<Store> open_sound_store(const std::string& folder, const std::string& name) {
  std::unique_ptr<Store> store = Store::open(folder, name);
  try {
    for (int64_t i = 0; store && i < store->records(); ++i) (void)store->record(i);
  } catch (const DamagedStore&) {
    return nullptr;
  }
  return store;
}

std::unique_ptr<Store> cached_items(const PreparedData& data, ReadOptions::Use use,
                                    const Features& features, const DataOptions& options) {
  const Locator locator = Locator::from_text(data.locator);
  const std::string& folder = locator.cache_folder;
  Hasher hasher;
  hasher.add_text("items of " + data.fingerprint);
  hasher.add_number(locator.selection.seed);
  hasher.add_number(locator.synthetic_stream);
  hasher.add_text(features.to_json());
  const std::string key = hasher.hex();

  const Descriptor lock = lock_cache_key(folder, key);
  if (const std::optional<std::string> name = read_cache_note(folder, key)) {
    if (std::unique_ptr<Store> store = open_sound_store(folder, *name)) return store;
  }
  const std::string name = store_items(data, use, features, options, folder);
  write_cache_note(folder, key, name);
  std::unique_ptr<Store> store = open_sound_store(folder, name);
  if (!store) refuse_damaged_store();
  return store;
}

}  // namespace

void ItemList::add(const PreparedData& data, ReadOptions::Use use) {
  const Store& store = *stores_.emplace_back(cached_items(data, use, features_, options_));
  for (int64_t i = 0; i < store.records(); ++i) {
    RecordCursor item = store.record(i);
    const auto [entry, is_new] = places_.try_emplace(item.take<uint64_t>(), size());
    const auto records = item.take<int64_t>();
    if (is_new) {
      inputs_.push_back(item);
      records_.push_back(0);
    }
    if (use != ReadOptions::Use::train) continue;
    records_[entry->second] += records;
    total_records_ += records;
  }
}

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
