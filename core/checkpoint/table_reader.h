#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/checkpoint/manifest.h"
#include "core/checkpoint/safetensors.h"
#include "core/table/row_batch.h"
#include "core/table/row_index.h"

namespace edl {

/// Which rows of stored tables to read, and which columns besides the ids. A part is one file of
/// rows.
struct RowScan {
  bool weights = true;
  bool versions = false;
  std::vector<std::string> state_variables;
  bool waiting = false;   // Also the ids that have no row yet, with their counts as weights.
  bool verifies = false;  // Each part is read into memory, and checked against its checksum.
  /// If set, only the rows that changed after this version, and only the parts that can hold them.
  std::optional<int64_t> changed_after;
  /// Parts are left out if they cannot hold an id of this shard. Other shards' ids may still come.
  int shard = 0;
  int shards = 1;
};

/// A file's place among those that one server wrote for a checkpoint.
struct PartAge {
  bool is_oldest = true;  // If so, there are no older rows for its rows to replace.
  /// The checkpoint's version, if the part was written for an earlier one.
  std::optional<int64_t> linked_at;
};

/// Reads one table from the parts of one server, which must come newest first. Leaves out what a
/// newer part has replaced, and what has expired since its part was written.
class TableReader {
 public:
  using Visit = std::function<void(RowKind kind, RowBatch& batch)>;

  /// Both arguments must outlive the reader.
  TableReader(const StoredTable& table, const RowScan& scan) : table_(&table), scan_(&scan) {}

  /// Calls `visit` with a few megabytes at a time.
  void read(const SafetensorsReader& file, PartAge age, const Visit& visit);

 private:
  void read_kind(const SafetensorsReader& file, RowKind kind, PartAge age, const Visit& visit);
  void drop_replaced(RowBatch& batch, bool is_oldest);

  const StoredTable* table_;
  const RowScan* scan_;
  RowIndex newer_ids_;  // The ids in the parts so far. Their row numbers mean nothing.
};

/// Whether a tensor could be a table's ids or versions.
bool is_integer_column(const TensorEntry& tensor);

}  // namespace edl
