#include "core/checkpoint/stored_model.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "core/checkpoint/catalog.h"
#include "core/checkpoint/digest.h"
#include "core/checkpoint/format.h"

namespace edl {
namespace {

constexpr int64_t floats_per_scan_batch = int64_t{256} * 1024;

bool is_integer_column(const TensorEntry& tensor) {
  return tensor.shape.size() == 1 && (tensor.dtype == "U64" || tensor.dtype == "I64");
}

const TensorEntry& required_tensor(const SafetensorsReader& file, const std::string& name,
                                   const Shape& shape) {
  const TensorEntry* tensor = file.find(name);
  if (tensor == nullptr || tensor->shape != shape) {
    throw_damaged(file.path(), fmt::format("it lacks a tensor {} of shape {}", backticked(name),
                                           shape_text(shape)));
  }
  return *tensor;
}

/// The columns of the rows of one table that one file holds.
class TableColumns {
 public:
  TableColumns(const SafetensorsReader& file, const StoredTable& table)
      : file_(file), table_(table) {
    const TensorEntry* ids = file.find(member_name(table.name, ids_column));
    rows_ = ids == nullptr ? 0 : element_count(ids->shape);
  }

  [[nodiscard]] int64_t rows() const { return rows_; }

  [[nodiscard]] RowBatch read(const RowScan& scan, int64_t first, int64_t count) const {
    RowBatch batch;
    batch.ids = integers<uint64_t>(ids_column, first, count);
    if (scan.versions) batch.versions = integers<int64_t>(version_column, first, count);
    if (scan.weights) batch.weights = floats(weight_column, first, count);
    for (const std::string& variable : scan.state_variables)
      batch.state_variables.push_back(floats(variable, first, count));
    return batch;
  }

 private:
  template <typename Integer>
  [[nodiscard]] std::vector<Integer> integers(std::string_view column, int64_t first,
                                              int64_t count) const {
    const TensorEntry& tensor = required_tensor(file_, member_name(table_.name, column), {rows_});
    if (!is_integer_column(tensor)) {
      throw_damaged(file_.path(), backticked(tensor.name) + " does not hold 64-bit integers");
    }
    std::vector<Integer> values(count);
    file_.read_bytes(tensor, first, std::as_writable_bytes(std::span(values)));
    return values;
  }

  [[nodiscard]] std::vector<float> floats(std::string_view column, int64_t first,
                                          int64_t count) const {
    const TensorEntry& tensor =
        required_tensor(file_, member_name(table_.name, column), {rows_, table_.dim});
    return file_.read_floats(tensor, first * table_.dim, count * table_.dim);
  }

  const SafetensorsReader& file_;
  const StoredTable& table_;
  int64_t rows_ = 0;
};

}  // namespace

StoredModel::StoredModel(FileSystem& files, std::string path)
    : files_(&files), path_(std::move(path)) {
  if (files.is_folder(path_)) manifest_ = open_checkpoint(files, path_).manifest;
  const SafetensorsReader& file = reader(model_path());
  tensors_ = file.tensors();
  std::erase_if(tensors_, [](const TensorEntry& tensor) {
    return tensor.name.ends_with("num_batches_tracked");
  });
  if (manifest_) {
    tables_ = manifest_->tables;
  } else {
    find_lone_tables(file);
  }
  for (size_t i = 0; i < tensors_.size(); ++i) tensor_numbers_[tensors_[i].name] = i;
  for (size_t i = 0; i < tables_.size(); ++i) table_numbers_[tables_[i].name] = i;
  if (table_numbers_.size() < tables_.size()) throw_damaged(path_, "it lists a table twice");
}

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
  const auto entry = tensor_numbers_.find(name);
  return entry == tensor_numbers_.end() ? nullptr : &tensors_[entry->second];
}

const StoredTable* StoredModel::find_table(const std::string& name) const {
  const auto entry = table_numbers_.find(name);
  return entry == table_numbers_.end() ? nullptr : &tables_[entry->second];
}

std::vector<float> StoredModel::read_tensor(const TensorEntry& tensor) {
  return reader(model_path()).read_floats(tensor, 0, element_count(tensor.shape));
}

std::vector<float> StoredModel::read_state_variable(const TensorEntry& tensor,
                                                    const std::string& variable) {
  const SafetensorsReader& file = reader(path_in(path_, optimizer_file));
  return file.read_floats(required_tensor(file, member_name(tensor.name, variable), tensor.shape),
                          0, element_count(tensor.shape));
}

void StoredModel::scan_rows(const StoredTable& table, const RowScan& scan,
                            const std::function<void(const RowBatch&)>& visit) {
  std::vector<std::string> paths;
  if (manifest_) {
    for (const StoredFile& file : manifest_->files) {  // Only files of table rows have a `shard`.
      if (file.shard && (!scan.shard || file.shard == scan.shard)) {
        paths.push_back(path_in(path_, file.name));
      }
    }
  } else {
    paths.push_back(path_);
  }

  const int64_t batch_rows = ceil_div(floats_per_scan_batch, table.dim);
  int64_t rows = 0;
  for (const std::string& file : paths) {
    const TableColumns columns(reader(file), table);
    for (int64_t first = 0; first < columns.rows(); first += batch_rows) {
      visit(columns.read(scan, first, std::min(batch_rows, columns.rows() - first)));
    }
    rows += columns.rows();
  }
  if (!scan.shard && rows != table.rows) {
    throw_damaged(path_, fmt::format("table {} has {} and should have {}", backticked(table.name),
                                     counted(rows, "row"), with_commas(table.rows)));
  }
}

std::optional<std::string> StoredModel::compute_digest() {
  WeightsDigest digest;
  for (const TensorEntry& tensor : tensors_) {
    if (!converts_to_float(tensor.dtype)) return std::nullopt;
    digest.add_tensor(tensor.name, tensor.shape, read_tensor(tensor));
  }
  for (const StoredTable& table : tables_) {
    RowSum sum;
    scan_rows(table, {}, [&](const RowBatch& rows) { sum.add(rows, table.dim); });
    digest.add_table(table.name, table.dim, sum);
  }
  return digest.hex();
}

}  // namespace edl
