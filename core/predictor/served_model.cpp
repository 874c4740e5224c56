// Loads a checkpoint's weights into memory for serving, either whole or as an update of an older
// version, and looks up the rows of their embedding tables.
#include "core/predictor/served_model.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/base/mapped.h"
#include "core/checkpoint/compatibility.h"
#include "core/checkpoint/format.h"
#include "core/predictor/found_ids.h"
#include "core/predictor/served_table.h"

namespace edl {
namespace {

/// Reads one checkpoint's weights for the model in `plan`, and computes their digest.
class WeightsLoader {
 public:
  WeightsLoader(FileSystem& files, const Checkpoint& checkpoint,
                std::shared_ptr<const ServedPlan> plan)
      : manifest_(checkpoint.manifest),
        layout_(plan->plan().model.layout()),
        stored_(verified_model(files, checkpoint)),
        model_{.plan = std::move(plan),
               .checkpoint = checkpoint.folder,
               .version = manifest_.state.version,
               .weights_digest = manifest_.weights_digest} {
    Problems problems;
    check_compatible(stored_, /*source=*/{}, layout_, model_.plan->plan().optimization, problems);
    problems.throw_if_errors();
    tables_ = mapped(layout_.tables,
                     [&](const TableSpec& table) { return *stored_.find_table(table.name); });
  }

  ServedModel load() {
    std::vector<ServedTable::Changes> rows = empty_changes();
    for (size_t i = 0; i < tables_.size(); ++i) {
      // A damaged row count must not reserve more memory than the checkpoint's files could fill.
      const int64_t row_bytes = tables_[i].dim * int64_t{sizeof(float)};
      rows[i].reserve(std::clamp<int64_t>(tables_[i].rows, 0, manifest_.bytes() / row_bytes));
    }
    scan_rows(std::nullopt, rows);
    for (size_t i = 0; i < tables_.size(); ++i)
      add_table(ServedTable(tables_[i]), std::move(rows[i]), /*last_expired=*/INT64_MIN);
    load_dense();
    return std::move(model_);
  }

  std::optional<ServedModel> update(const ServedModel& older) {
    const auto fits = [](const auto& table, const StoredTable& now) {
      return table->is_compatible_with(now);
    };
    if (older.version >= model_.version || !std::ranges::equal(older.tables, tables_, fits))
      return std::nullopt;
    std::vector<ServedTable::Changes> changes = empty_changes();
    scan_rows(older.version, changes);
    for (size_t i = 0; i < tables_.size(); ++i) {
      const int64_t steps = tables_[i].expire_after_steps;
      add_table(*older.tables[i], std::move(changes[i]),
                steps > 0 ? model_.version - steps : INT64_MIN);
    }
    load_dense();
    // If training rolled back since `older`, the changed rows do not give the checkpoint's weights.
    // Only the digest reveals that; the version numbers do not.
    if (digest_.hex() != manifest_.weights_digest) return std::nullopt;
    return std::move(model_);
  }

 private:
  /// The files of table rows get only their sizes checked here, and their checksums when read.
  static StoredModel verified_model(FileSystem& files, const Checkpoint& checkpoint) {
    for (const StoredFile& file : checkpoint.manifest.files) {
      check_stored_file(files, checkpoint.folder, file,
                        file.name == model_file ? VerifyDepth::all_checksums : VerifyDepth::sizes);
    }
    return {files, checkpoint.folder};
  }

  [[nodiscard]] std::vector<ServedTable::Changes> empty_changes() const {
    return {tables_.begin(), tables_.end()};
  }

  void scan_rows(std::optional<int64_t> changed_after, std::vector<ServedTable::Changes>& changes) {
    // `versions` also reads the model version at which each row last changed.
    stored_.scan_tables(
        tables_, {.versions = true, .verifies_checksums = true, .changed_after = changed_after},
        [&](size_t table, RowKind /*kind*/, const RowBatch& batch) {
          require_finite(stored_, tables_[table].name, batch.weights);
          changes[table].add(batch);
        });
  }

  /// Drops the rows that last changed at version `last_expired` or before.
  void add_table(ServedTable table, ServedTable::Changes changes, int64_t last_expired) {
    table.apply(std::move(changes), last_expired);
    // `sum` is a checksum of the rows.
    digest_.add_table(tables_[model_.tables.size()].name, table.dim(), table.sum());
    model_.tables.push_back(std::make_shared<ServedTable>(std::move(table)));
  }

  void load_dense() {
    // A Blob (a shared buffer) must start on a cache line. A PageVector does so only if it is large
    // enough to be mapped as whole pages.
    const size_t bytes = layout_.size * sizeof(float);
    if (bytes < PageAllocator<std::byte>::least_mapped_bytes) {
      model_.dense = HeapAllocator().allocate(bytes);
    } else {
      const auto pages = std::make_shared<PageVector<std::byte>>(bytes);
      model_.dense = Blob({pages, pages->data()}, bytes);
    }
    const std::span<float> dense = model_.dense.as<float>();
    std::ranges::fill(dense, 0.0F);
    for (const TensorSpec& tensor : layout_.tensors) {
      const TensorEntry& entry = *stored_.find_tensor(tensor.name);
      const std::vector<float> values = stored_.read_tensor(entry);
      require_finite(stored_, tensor.name, values);
      digest_.add_tensor(entry.name, entry.shape, values);
      // Reorders the axes from the checkpoint's layout to that in memory.
      from_stored_layout(tensor, values, dense.subspan(tensor.offset, tensor.size()));
    }
  }

  const Manifest& manifest_;
  const StateLayout& layout_;
  StoredModel stored_;
  std::vector<StoredTable> tables_;  // In the order of `layout_.tables`.
  WeightsDigest digest_;
  ServedModel model_;
};

/// Copies each id's embedding row into `rows`, in order. A lookup in a large table misses the cache
/// in the index and again at the row, so ids are looked up in groups, with both prefetched.
/// `found`, unless null, records the ids that have a row.
class RowReader {
 public:
  RowReader(std::span<float> rows, FoundIds* found) : next_(rows.data()), found_(found) {}

  void add(const ServedTable& table, size_t table_number, uint64_t id) {
    table.prefetch_index(id);
    group_[count_++] = {.table = &table, .table_number = table_number, .id = id};
    if (count_ == group_.size()) flush();
  }

  void flush() {
    const std::span<Wanted> group = std::span(group_).first(std::exchange(count_, 0));
    for (const Wanted& wanted : group) wanted.table->prefetch_row(wanted.id);
    for (const Wanted& wanted : group) {
      const std::span<const float> row = wanted.table->find(wanted.id);
      if (found_ != nullptr && !row.empty()) found_->add(wanted.table_number, wanted.id);
      std::ranges::copy(row, next_);
      next_ += wanted.table->dim();
    }
  }

 private:
  struct Wanted {
    const ServedTable* table = nullptr;
    size_t table_number = 0;
    uint64_t id = 0;
  };

  std::array<Wanted, 64> group_;
  size_t count_ = 0;
  float* next_;
  FoundIds* found_;
};

}  // namespace

int64_t ServedModel::bytes() const {
  auto total = static_cast<int64_t>(dense.size());
  for (const auto& table : tables) total += table->bytes();
  return total;
}

void ServedModel::read_rows(const TableIds& ids, std::vector<float>& rows, FoundIds* found) const {
  size_t floats = 0;
  for (size_t table = 0; table < tables.size(); ++table)
    floats += ids.counts[table] * tables[table]->dim();
  rows.assign(floats, 0);

  if (found != nullptr) found->reset(ids.ids.size());
  RowReader reader(rows, found);
  std::span<const uint64_t> rest = ids.ids;
  for (size_t table = 0; table < tables.size(); rest = rest.subspan(ids.counts[table++])) {
    for (const uint64_t id : rest.first(ids.counts[table])) reader.add(*tables[table], table, id);
  }
  reader.flush();
}

ServedModel load_served_model(FileSystem& files, const Checkpoint& checkpoint,
                              std::shared_ptr<const ServedPlan> plan) {
  return WeightsLoader(files, checkpoint, std::move(plan)).load();
}

std::optional<ServedModel> update_served_model(FileSystem& files, const Checkpoint& checkpoint,
                                               std::shared_ptr<const ServedPlan> plan,
                                               const ServedModel& older) {
  return WeightsLoader(files, checkpoint, std::move(plan)).update(older);
}

}  // namespace edl
