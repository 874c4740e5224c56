// Writing a checkpoint. Each server streams its tables into a staging folder, and the master adds
// the dense tensors and the manifest and renames the folder into place. Failures are IoErrors.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/blob.h"
#include "core/base/file_system.h"
#include "core/checkpoint/folders.h"
#include "core/checkpoint/manifest.h"
#include "core/optim/optimizer.h"
#include "core/schema/state_layout.h"
#include "core/table/table_set.h"

namespace edl {

/// What decides which older checkpoint a new one may link parts (files of table rows) from.
struct SaveContext {
  std::string checkpoints;      // The run's folder of checkpoints.
  int64_t version = 0;          // Of the new checkpoint.
  std::string previous_digest;  // Of the checkpoint that training last passed through, if any.
  int shards = 1;
  int64_t keep = 0;  // As in `CommitRequest`.
  std::optional<int64_t> best_version;
  /// If not 0, this writer takes over from another, whose files in `staging` it removes. The number
  /// keeps its unfinished files apart from those of the other, which may still run.
  uint64_t second_writer = 0;
};

/// Puts one shard's rows into `staging`, which it creates if need be: links to an older
/// checkpoint's parts where it can, and new parts for the rows that have changed since. Releases
/// the snapshot's memory as it is written, and all of it on failure. Returns a receipt for
/// `commit`.
std::string save_tables(FileSystem& files, const std::string& staging, int shard,
                        TableSnapshot& snapshot, const SaveContext& context = {});

/// The flat vector of dense weights and its optimizer state, each as the shards' pieces in order.
struct DenseSnapshot {
  std::vector<Blob> weights;
  std::vector<std::vector<Blob>> state_variables;  // [state variable][shard]
};

struct CommitRequest {
  std::string checkpoints;  // The run's folder of checkpoints.
  std::string staging;      // The folder that is filled, and then renamed.
  TrainingState state;
  std::string previous_digest;
  const Provenance* provenance = nullptr;
  const StateLayout* layout = nullptr;
  const Optimization* optimization = nullptr;
  DenseSnapshot dense;
  std::vector<std::string> table_receipts;  // One from each shard, if the model has tables.
  /// Older checkpoints beyond this many are removed, but never the best. 0 keeps all.
  int64_t keep = 0;
  bool may_be_in_place = false;  // A master that was lost may have completed this checkpoint.
};

struct Committed {
  std::string folder;
  std::string weights_digest;
  int64_t bytes = 0;
  int64_t written_bytes = 0;
  std::vector<std::string> warnings;  // About old folders that are damaged, or cannot be removed.
};

/// Completes a checkpoint and renames it into place. Replaces a checkpoint of the same version, and
/// removes staging folders that earlier generations left. After a failure the staging folder is
/// gone, and nothing else has changed.
Committed commit(FileSystem& files, const CommitRequest& request);

}  // namespace edl
