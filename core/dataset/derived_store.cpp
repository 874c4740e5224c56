// Computes records once from a data set, such as a retrieval model's list of items, and caches them
// on disk as a `Store`, a file of records.
#include "core/dataset/derived_store.h"

#include <optional>

#include "core/base/shape.h"
#include "core/dataset/cached_import.h"
#include "core/dataset/locator.h"
#include "core/features/data_options.h"
#include "core/features/features.h"

namespace edl {
namespace {

/// Null if the store is missing or damaged.
std::unique_ptr<Store> open_valid_store(const std::string& folder, const std::string& name) {
  std::unique_ptr<Store> store = Store::open(folder, name);
  try {
    for (int64_t i = 0; store && i < store->records(); ++i) (void)store->record(i);
  } catch (const DamagedStore&) {
    return nullptr;
  }
  return store;
}

}  // namespace

// A DataPass is a data set with the features and options to read it. Its member `use` says whether
// the records are read for training, evaluation or prediction.
void DataPass::for_each_minibatch(const std::function<void(Minibatch&)>& visit) const {
  constexpr int64_t records_at_once = 1024;
  DataOptions in_order = options;
  in_order.shuffle = false;
  const std::unique_ptr<Dataset> dataset =
      open_dataset(data, features, in_order, {.use = use, .minibatch_size = records_at_once});
  Minibatch minibatch;
  for (int64_t index = 0; index < ceil_div(data.records, records_at_once); ++index) {
    dataset->load(/*pass=*/0, index, minibatch);
    visit(minibatch);
  }
}

// `subject` says what is computed, as part of the cache key. `write` runs only on a cache miss.
std::unique_ptr<Store> derived_store(const std::string& subject, const DataPass& pass,
                                     const std::function<void(StoreWriter&)>& write) {
  // A locator says where the data set is cached, and how its records are selected or generated.
  const Locator locator = Locator::from_text(pass.data.locator);
  const std::string& folder = locator.cache_folder;
  Hasher hasher;
  hasher.add_text(build_identity());
  hasher.add_text(subject);
  hasher.add_text(pass.data.fingerprint);
  hasher.add_number(locator.selection.seed);
  hasher.add_number(locator.synthetic_seed_salt);  // With the seed, it decides generated records.
  hasher.add_text(pass.features.to_json());
  // The cache keeps a note, a small text, under this key. The note holds the name of the store.
  const std::string key = hasher.hex();

  const Descriptor lock = lock_cache_key(folder, key);
  if (const std::optional<std::string> name = read_cache_note(folder, key)) {
    if (std::unique_ptr<Store> store = open_valid_store(folder, *name)) return store;
  }
  StoreWriter writer(folder);
  write(writer);
  const std::string name = writer.publish();
  write_cache_note(folder, key, name);
  std::unique_ptr<Store> store = open_valid_store(folder, name);
  if (!store) refuse_damaged_store();
  return store;
}

}  // namespace edl
