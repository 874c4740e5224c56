// Reads embedding tables from a checkpoint. A *part* is one file of rows. A checkpoint may reuse an
// earlier checkpoint's parts, and add newer parts that hold the rows changed since.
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

/// Which rows of the stored tables to read, and which columns besides the ids.
struct RowScan {
  bool weights = true;
  bool versions = false;                     // The model version at which each row last changed.
  std::vector<std::string> state_variables;  // The optimizer's variables to read, by name.
  /// Also reads the ids that have occurred too rarely to get a row, with their counts as weights.
  bool waiting = false;
  bool verifies_checksums = false;  // If set, each part is read into memory to be checked.
  /// If set, only the rows that changed after this version, and only the parts that can hold them.
  std::optional<int64_t> changed_after;
  /// Parts that cannot hold an id of `shard` are skipped. The rest may hold other shards' ids too.
  int shard = 0;
  int shards = 1;
};

/// A part's age among the parts of one server in a checkpoint.
struct RowFileAge {
  bool is_oldest = true;  // If true, there are no older rows for this part's rows to replace.
  /// The model version of the checkpoint being read, if it reuses the part from an earlier one.
  std::optional<int64_t> reused_at_version;
};

/// Reads one table from the parts of one server, which must come newest first. Leaves out what a
/// newer part has replaced, and what has expired (gone unused for too many steps) since its part
/// was written.
class TableReader {
 public:
  using Visit = std::function<void(RowKind kind, RowBatch& batch)>;

  /// Both arguments must outlive the reader.
  TableReader(const StoredTable& table, const RowScan& scan) : table_(&table), scan_(&scan) {}

  /// Calls `visit` with a few megabytes at a time. `kind` tells rows from `RowScan::waiting` ids.
  void read(const SafetensorsReader& file, RowFileAge age, const Visit& visit);

 private:
  void read_kind(const SafetensorsReader& file, RowKind kind, RowFileAge age, const Visit& visit);
  void drop_replaced(RowBatch& batch, bool is_oldest);

  const StoredTable* table_;
  const RowScan* scan_;
  RowIndex newer_ids_;  // The ids in the parts read so far, used only as a set.
};

/// Whether a tensor could be a table's ids or versions.
bool is_integer_column(const TensorEntry& tensor);

}  // namespace edl
