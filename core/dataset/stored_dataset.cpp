// Loads minibatches from a store: a memory-mapped file of imported records in the cache. If the
// store is missing or damaged, the data files are imported again.
#include "core/dataset/stored_dataset.h"

#include <algorithm>
#include <future>

#include "core/dataset/cached_import.h"
#include "core/dataset/extra_records.h"
#include "core/dataset/groups.h"
#include "core/features/data_options.h"
#include "core/features/featurizer.h"
#include "core/store/minibatch_order.h"
#include "core/store/store.h"

namespace edl {
namespace {

/// A store above this size may not stay in memory, so loading from it may wait for the disk.
constexpr int64_t max_resident_store_bytes = int64_t{4} << 30;

/// Loading a minibatch fails once it has found the store damaged this many times.
constexpr int max_load_attempts = 3;

class StoredDataset final : public Dataset {
 public:
  StoredDataset(Locator locator, const Features& features, const DataOptions& options,
                const ReadOptions& read)
      : locator_(std::move(locator)),
        features_(features),
        options_(options),
        read_(read),
        featurizer_(features, read.use == ReadOptions::Use::train ? options.image.augment
                                                                  : std::vector<std::string>()),
        augment_key_(RandomKey(read.seed).with("augment")),
        predicts_(read.use == ReadOptions::Use::predict),
        key_columns_(predicts_ ? options.key.size() : 0),
        data_(open_or_import()),
        order_(data_.selection, read, options.shuffle),
        extra_records_(locator_, features, read.minibatch_size) {}

  [[nodiscard]] const Store& store() const { return *data_.store; }

  void load(int64_t pass, int64_t index, Minibatch& minibatch) override {
    for (int attempt = 1;; ++attempt) {
      try {
        load_from_store(pass, index, minibatch);
        return;
      } catch (const DamagedStore&) {
        if (attempt == max_load_attempts) throw;
      }
      data_ = open_or_import();
      order_ = MinibatchOrder(data_.selection, read_, options_.shuffle);
    }
  }

 private:
  [[nodiscard]] OpenRecords open_or_import() const {
    const std::string& folder = locator_.cache_folder;
    if (auto data = locator_.open()) return std::move(*data);
    // A host's workers all miss the store at once. The lock lets one import it for the others.
    const Descriptor lock = lock_cache_key(folder, locator_.store);
    import_again(locator_, features_, read_.use, options_, {.cache_folder = folder});
    if (auto data = locator_.open()) return std::move(*data);
    refuse_damaged_store();
  }

  void load_from_store(int64_t pass, int64_t index, Minibatch& minibatch) {
    std::span<const int64_t> record_numbers;
    if (extra_records_.has(index)) {
      record_numbers = extra_records_.find(data_, index, records_);
    } else {
      record_numbers = order_.records(pass, index);
      data_.store->find_records(record_numbers, records_);
    }
    minibatch.skipped.clear();
    minibatch.keys.resize(records_.size() * key_columns_);
    size_t good_records = 0;
    for (size_t row = 0; row < records_.size(); ++row) {
      RecordCursor record = records_[row];
      const bool is_bad = record.take_is_bad();
      for (size_t key = 0; key < key_columns_; ++key) {
        minibatch.keys[(row * key_columns_) + key] = record.take_text();
      }
      if (is_bad) {
        minibatch.skipped.push_back(static_cast<int64_t>(row));
      } else {
        records_[good_records++] = record;
      }
    }
    const std::span<RecordCursor> records = std::span(records_).first(good_records);
    featurizer_.load_inputs(records, augment_key_.with(pass).with(index), minibatch);
    if (!predicts_) featurizer_.load_labels(records, minibatch);
    if (data_.group_list) load_groups(record_numbers, minibatch);
  }

  /// A group is the records that share a value of the column `data.group`, such as a user.
  /// `record_numbers` covers the whole minibatch, including skipped bad records.
  void load_groups(std::span<const int64_t> record_numbers, Minibatch& minibatch) const {
    for (int64_t row = 0; row < std::ssize(record_numbers); ++row) {
      if (std::ranges::binary_search(minibatch.skipped, row)) continue;
      minibatch.groups.push_back(group_of_record(*data_.group_list, record_numbers[row]));
    }
  }

  Locator locator_;  // Names the store and its data files, and selects the records to use.
  const Features& features_;
  const DataOptions& options_;
  ReadOptions read_;
  Featurizer featurizer_;
  RandomKey augment_key_;
  bool predicts_;
  size_t key_columns_;  // How many columns are copied into the predictions.
  OpenRecords data_;
  MinibatchOrder order_;
  /// The subsets that `edl evaluate` scores after the whole data: the records with one value of a
  /// column (`--by`), and random samples for permutation importance (`--importance`).
  ExtraRecords extra_records_;
  std::vector<RecordCursor> records_;
};

/// Loads the minibatch announced by `prefetch` on a background thread. `minibatches` is the number
/// of minibatches in one pass over the data.
class ReadAheadDataset final : public Dataset {
 public:
  ReadAheadDataset(std::unique_ptr<Dataset> dataset, int64_t minibatches)
      : dataset_(std::move(dataset)), minibatches_(minibatches) {}

  void load(int64_t pass, int64_t index, Minibatch& minibatch) override {
    if (loading_.valid() && announced_ == std::pair(pass, index)) {
      loading_.get();
      std::swap(minibatch, ahead_);
    } else {
      if (loading_.valid()) loading_.wait();
      dataset_->load(pass, index, minibatch);
    }
  }

  void prefetch(int64_t pass, int64_t index) override {
    if (index < 0 || index >= minibatches_) return;
    if (loading_.valid() && announced_ == std::pair(pass, index)) return;
    if (loading_.valid()) loading_.wait();
    announced_ = {pass, index};
    loading_ = std::async(std::launch::async,
                          [this, pass, index] { dataset_->load(pass, index, ahead_); });
  }

 private:
  std::unique_ptr<Dataset> dataset_;  // Used by one thread at a time.
  int64_t minibatches_;
  std::pair<int64_t, int64_t> announced_;  // The pass and the index of `ahead_`.
  Minibatch ahead_;
  std::future<void> loading_;  // Declared last, so that the thread is joined first.
};

/// Whether to read ahead. For small images or rows, the thread handover costs more than loading.
bool is_slow_to_load(const Store& store, const Features& features) {
  constexpr int64_t max_quick_image_values = 96 * 96;
  constexpr int64_t max_quick_record_bytes = 8 << 10;
  const Shape& image = features.spec().image.shape;
  return store.bytes() > max_resident_store_bytes ||
         (!image.empty() && (element_count(image) > max_quick_image_values ||
                             store.bytes() > max_quick_record_bytes * store.records()));
}

}  // namespace

std::unique_ptr<Dataset> open_stored(const Locator& locator, const Features& features,
                                     const DataOptions& options, const ReadOptions& read) {
  auto dataset = std::make_unique<StoredDataset>(locator, features, options, read);
  if (!is_slow_to_load(dataset->store(), features)) return dataset;
  return std::make_unique<ReadAheadDataset>(
      std::move(dataset), ceil_div(locator.selection.size(), read.minibatch_size));
}

}  // namespace edl
