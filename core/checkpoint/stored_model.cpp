// Reads the dense tensors and embedding tables of a checkpoint's folder, or of a lone safetensors
// file, which has no manifest. A shard is one parameter server's share of the embedding rows, and a
// part is one of its files. A checkpoint may link to parts of earlier checkpoints, and a newer
// part's rows replace an older part's. A `version` is the number of training steps at a save.
#include "core/checkpoint/stored_model.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/checkpoint/catalog.h"
#include "core/checkpoint/digest.h"
#include "core/checkpoint/format.h"

namespace edl {
namespace {

/// Whether a stored shard's range of id hashes overlaps that of `scan.shard`. The shard counts may
/// differ, but each count divides the hashes into equal ranges.
bool may_share_ids(int64_t stored_shard, int64_t stored_shards, const RowScan& scan) {
  return stored_shard * scan.shards < (scan.shard + 1) * stored_shards &&
         scan.shard * stored_shards < (stored_shard + 1) * scan.shards;
}

/// Throws unless `found` equals the manifest's count for `kind`: the table's rows, or its waiting
/// ids, which are still too rare to have a row.
void expect_count(const std::string& path, const StoredTable& table, RowKind kind, int64_t found) {
  const int64_t listed = kind == RowKind::row ? table.rows : table.waiting;
  if (found == listed) return;
  throw_damaged(path, fmt::format("table {} has {} and should have {}", backticked(table.name),
                                  counted(found, kind == RowKind::row ? "row" : "waiting id"),
                                  with_commas(listed)));
}

}  // namespace

StoredModel::StoredModel(FileSystem& files, std::string path)
    : files_(&files), path_(std::move(path)) {
  if (files.is_folder(path_)) manifest_ = open_checkpoint(files, path_).manifest;
  const SafetensorsReader& file = reader(model_path());
  tensors_ = file.tensors();
  // PyTorch's batch norm saves this counter, which is no weight.
  std::erase_if(tensors_, [](const TensorEntry& tensor) {
    return tensor.name.ends_with("num_batches_tracked");
  });
  if (manifest_) {
    tables_ = manifest_->tables;
  } else {
    find_lone_tables(file);
  }
  for (size_t i = 0; i < tensors_.size(); ++i) tensor_indexes_[tensors_[i].name] = i;
  for (size_t i = 0; i < tables_.size(); ++i) table_indexes_[tables_[i].name] = i;
  if (table_indexes_.size() < tables_.size()) throw_damaged(path_, "it lists a table twice");
}

// In a lone file, an embedding table is two tensors (columns): the ids and their weights.
void StoredModel::find_lone_tables(const SafetensorsReader& file) {
  const std::string ids_suffix = member_name("", ids_column);
  std::set<std::string> columns;
  for (const TensorEntry& ids : file.tensors()) {
    if (!ids.name.ends_with(ids_suffix) || !is_integer_column(ids)) continue;
    const std::string name = ids.name.substr(0, ids.name.size() - ids_suffix.size());
    const TensorEntry* weights = file.find(member_name(name, weight_column));
    if (weights == nullptr || weights->shape.size() != 2 || weights->shape[0] != ids.shape[0] ||
        weights->shape[1] == 0) {
      throw_damaged(path_,
                    fmt::format("{} needs a tensor {} with a row for each id", backticked(ids.name),
                                backticked(member_name(name, weight_column))));
    }
    tables_.push_back({.name = name, .dim = weights->shape[1], .rows = ids.shape[0]});
    columns.insert({ids.name, weights->name});
  }
  std::erase_if(tensors_, [&](const TensorEntry& tensor) { return columns.contains(tensor.name); });
}

const SafetensorsReader& StoredModel::reader(const std::string& file) {
  return readers_.try_emplace(file, *files_, file).first->second;
}

std::string StoredModel::model_path() const {
  return manifest_ ? path_in(path_, model_file) : path_;
}

const TensorEntry* StoredModel::find_tensor(const std::string& name) const {
  const auto entry = tensor_indexes_.find(name);
  return entry == tensor_indexes_.end() ? nullptr : &tensors_[entry->second];
}

const StoredTable* StoredModel::find_table(const std::string& name) const {
  const auto entry = table_indexes_.find(name);
  return entry == table_indexes_.end() ? nullptr : &tables_[entry->second];
}

std::vector<float> StoredModel::read_tensor(const TensorEntry& tensor) {
  return reader(model_path()).read_floats(tensor, 0, element_count(tensor.shape));
}

// Reads one variable of the optimizer's state for `tensor`, such as its momentum.
std::vector<float> StoredModel::read_state_variable(const TensorEntry& tensor,
                                                    const std::string& variable) {
  const SafetensorsReader& file = reader(path_in(path_, optimizer_file));
  return file.read_floats(file.require(member_name(tensor.name, variable), tensor.shape), 0,
                          element_count(tensor.shape));
}

void StoredModel::scan_rows(const StoredTable& table, const RowScan& scan,
                            const std::function<void(const RowBatch&)>& visit) {
  scan_tables({&table, 1}, scan,
              [&](size_t /*index*/, RowKind /*kind*/, const RowBatch& batch) { visit(batch); });
}

void StoredModel::scan_tables(std::span<const StoredTable> tables, const RowScan& scan,
                              const TableVisit& visit) {
  if (!manifest_) {
    for (size_t i = 0; i < tables.size(); ++i) {
      TableReader(tables[i], scan).read(reader(path_), RowFileAge{}, std::bind_front(visit, i));
    }
    return;
  }
  std::map<int64_t, std::vector<StoredFile>> parts_by_shard;
  for (const StoredFile& file : manifest_->files) {
    if (scan.changed_after && file.version <= *scan.changed_after) continue;
    if (file.shard && !tables.empty()) parts_by_shard[*file.shard].push_back(file);
  }
  const size_t shards_left_out = std::erase_if(parts_by_shard, [&](const auto& entry) {
    return !may_share_ids(entry.first, manifest_->shards, scan);
  });
  std::vector<std::map<RowKind, int64_t>> found(tables.size());
  for (const auto& [shard, parts] : parts_by_shard) {
    scan_parts(parts, tables, scan, [&](size_t index, RowKind kind, RowBatch& batch) {
      found[index][kind] += std::ssize(batch.ids);
      visit(index, kind, batch);
    });
  }
  // Only a scan of all the parts can check the manifest's counts.
  if (scan.changed_after || (shards_left_out > 0 && scan.shards > 1)) return;
  for (size_t i = 0; i < tables.size(); ++i) {
    expect_count(path_, tables[i], RowKind::row, found[i][RowKind::row]);
    if (scan.waiting) expect_count(path_, tables[i], RowKind::waiting, found[i][RowKind::waiting]);
  }
}

void StoredModel::scan_parts(std::vector<StoredFile> parts, std::span<const StoredTable> tables,
                             const RowScan& scan, const TableVisit& visit) {
  std::ranges::stable_sort(parts, std::greater(), &StoredFile::version);
  auto readers = mapped(tables, [&](const StoredTable& table) { return TableReader(table, scan); });
  for (const StoredFile& part : parts) {
    // A table may drop rows that go too many steps without an update. A part that is reused from an
    // earlier checkpoint can still hold them, so its reader needs this checkpoint's version.
    RowFileAge age{.is_oldest = part.version == parts.back().version};
    if (part.version < manifest_->state.version) age.reused_at_version = manifest_->state.version;
    const std::string path = path_in(path_, part.name);
    std::optional<SafetensorsReader> verified;
    if (scan.verifies_checksums)
      verified.emplace(*files_, path, read_stored_file(*files_, path_, part));
    const SafetensorsReader& file = verified ? *verified : reader(path);
    for (size_t i = 0; i < readers.size(); ++i)
      readers[i].read(file, age, std::bind_front(visit, i));
  }
}

std::optional<std::string> StoredModel::compute_digest() {
  WeightsDigest digest;
  for (const TensorEntry& tensor : tensors_) {
    if (!converts_to_float(tensor.dtype)) return std::nullopt;
    digest.add_tensor(tensor.name, tensor.shape, read_tensor(tensor));
  }
  for (const StoredTable& table : tables_) {
    RowChecksum sum;
    scan_rows(table, RowScan{}, [&](const RowBatch& rows) { sum.add(rows, table.dim); });
    digest.add_table(table.name, table.dim, sum);
  }
  return digest.hex();
}

}  // namespace edl
