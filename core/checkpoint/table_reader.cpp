// Reads an embedding table from one server's checkpoint files, which must come newest first. Leaves
// out the rows that a newer file has replaced, and those that have expired. A row's version is the
// training step at which it last changed. A `RowScan` says which rows and columns to read.
#include "core/checkpoint/table_reader.h"

#include <algorithm>

#include "core/checkpoint/format.h"

namespace edl {
namespace {

constexpr int64_t floats_per_scan_batch = int64_t{256} * 1024;
/// A row's version is rejected beyond this, so that subtracting two versions cannot overflow.
constexpr int64_t max_row_version = int64_t{1} << 61U;

/// The columns that one file holds for one table: either of its rows, or of its waiting ids. A
/// waiting id has been seen too rarely to get a row, and has a count in place of weights.
class TableColumns {
 public:
  TableColumns(const SafetensorsReader& file, const StoredTable& table, RowKind kind)
      : file_(file), table_(table.name), kind_(kind), dim_(kind == RowKind::row ? table.dim : 1) {
    const TensorEntry* ids = file.find(member_name(table.name, column_names_of(kind).ids));
    rows_ = ids == nullptr ? 0 : element_count(ids->shape);
  }

  [[nodiscard]] int64_t rows() const { return rows_; }

  [[nodiscard]] RowBatch read(const RowScan& scan, int64_t first, int64_t count) const {
    RowBatch batch;
    batch.ids = integers<uint64_t>(column_names_of(kind_).ids, first, count);
    if (scan.versions) batch.versions = versions(first, count);
    if (scan.weights) batch.weights = floats(column_names_of(kind_).weights, first, count);
    if (kind_ == RowKind::waiting) return batch;
    for (const std::string& variable : scan.state_variables)
      batch.state_variables.push_back(floats(variable, first, count));
    return batch;
  }

 private:
  template <typename Integer>
  [[nodiscard]] std::vector<Integer> integers(std::string_view column, int64_t first,
                                              int64_t count) const {
    const TensorEntry& tensor = file_.require(member_name(table_, column), {rows_});
    if (!is_integer_column(tensor)) {
      throw_damaged(file_.path(), backticked(tensor.name) + " does not hold 64-bit integers");
    }
    std::vector<Integer> values(count);
    file_.read_bytes(tensor, first, std::as_writable_bytes(std::span(values)));
    return values;
  }

  [[nodiscard]] std::vector<int64_t> versions(int64_t first, int64_t count) const {
    std::vector<int64_t> values = integers<int64_t>(column_names_of(kind_).versions, first, count);
    const auto [least, most] = std::ranges::minmax(values);
    if (least < -max_row_version || most > max_row_version) {
      throw_damaged(file_.path(), "table " + backticked(table_) + " has an impossible version");
    }
    return values;
  }

  [[nodiscard]] std::vector<float> floats(std::string_view column, int64_t first,
                                          int64_t count) const {
    const TensorEntry& tensor = file_.require(member_name(table_, column), {rows_, dim_});
    return file_.read_floats(tensor, first * dim_, count * dim_);
  }

  const SafetensorsReader& file_;
  const std::string& table_;
  RowKind kind_;
  int64_t dim_;
  int64_t rows_ = 0;
};

}  // namespace

bool is_integer_column(const TensorEntry& tensor) {
  return tensor.shape.size() == 1 && (tensor.dtype == "U64" || tensor.dtype == "I64");
}

// `age` says how old `file` is, compared with the checkpoint being read and with its other files.
void TableReader::read(const SafetensorsReader& file, RowFileAge age, const Visit& visit) {
  read_kind(file, RowKind::row, age, visit);
  if (scan_->waiting) read_kind(file, RowKind::waiting, age, visit);
}

void TableReader::read_kind(const SafetensorsReader& file, RowKind kind, RowFileAge age,
                            const Visit& visit) {
  const TableColumns columns(file, *table_, kind);
  // A checkpoint may reuse an earlier checkpoint's file, whose rows may have expired since.
  // `reused_at_version` is then the version of the later checkpoint.
  const bool may_have_expired = age.reused_at_version && table_->expire_after_steps > 0;
  RowScan scan = *scan_;
  scan.versions |= may_have_expired || scan.changed_after;
  const int64_t batch_rows = ceil_div(floats_per_scan_batch, table_->dim);
  for (int64_t first = 0; first < columns.rows(); first += batch_rows) {
    RowBatch batch = columns.read(scan, first, std::min(batch_rows, columns.rows() - first));
    if (may_have_expired) {
      const int64_t last_expired = *age.reused_at_version - table_->expire_after_steps;
      batch.keep_if([&](size_t row) { return batch.versions[row] > last_expired; });
    }
    if (const std::optional<int64_t> version = scan.changed_after)
      batch.keep_if([&](size_t row) { return batch.versions[row] > *version; });
    drop_replaced(batch, age.is_oldest);
    if (!batch.ids.empty()) visit(kind, batch);
  }
}

// Drops the ids that a newer file has already given. `newer_ids_` covers both rows and waiting ids,
// since an id's row replaces the count that an older file holds for it.
void TableReader::drop_replaced(RowBatch& batch, bool is_oldest) {
  std::vector<int64_t> found(batch.ids.size());
  newer_ids_.find(batch.ids, found);
  batch.keep_if([&](size_t row) { return found[row] == RowIndex::absent; });
  if (is_oldest) return;
  found.assign(batch.ids.size(), RowIndex::absent);
  newer_ids_.insert(batch.ids, found);
}

}  // namespace edl
