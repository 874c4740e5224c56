// Writes a checkpoint. Each parameter server streams its embedding tables into a staging folder,
// and the master adds the dense tensors and the manifest and renames the folder into place.
// Failures are IoErrors.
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

/// A part is an immutable file of embedding rows, which a new checkpoint may link from an older one
/// instead of writing it again. These fields decide which older checkpoint that is.
struct SaveContext {
  std::string checkpoints_folder;  // The run's folder of checkpoints.
  int64_t version = 0;             // The new checkpoint's count of training steps.
  /// The digest of the weights in the checkpoint that training last saved or resumed from, if any.
  /// Parts are linked only if the latest earlier checkpoint on disk has this digest.
  std::string previous_digest;
  int shards = 1;  // Parts are linked only from a checkpoint with this many shards.
  int64_t checkpoints_to_keep = 0;      // The newest are kept. 0 keeps all.
  std::optional<int64_t> best_version;  // The best-scoring checkpoint, which is always kept.
  /// The node id of a server that has taken over the shard during the save, or else 0. The new
  /// server removes its predecessor's parts from the staging folder. The id keeps its unfinished
  /// files apart from those of the predecessor, which may still be running.
  uint64_t takeover_node_id = 0;
};

/// Saves one shard's embedding rows in the folder `staging`, creating it if need be. Links an older
/// checkpoint's parts where possible, and writes new parts for the rows that have changed since.
/// Frees the snapshot's memory as the rows are written, and all of it on failure. Returns a receipt
/// that lists the saved files, to put in `CommitRequest::table_receipts`.
std::string save_tables(FileSystem& files, const std::string& staging, int shard,
                        TableSnapshot& snapshot, const SaveContext& context = {});

/// The flat vector of dense weights and its optimizer state, each as one blob per shard, in order.
struct DenseSnapshot {
  std::vector<Blob> weights;
  std::vector<std::vector<Blob>> state_variables;  // [variable, such as a momentum][shard]
};

struct CommitRequest {
  std::string checkpoints;  // The run's folder of checkpoints.
  std::string staging;      // The folder that is filled, and then renamed.
  TrainingState state;
  std::string previous_digest;                 // As in SaveContext.
  const Provenance* provenance = nullptr;      // The job, model and data that it comes from.
  const StateLayout* layout = nullptr;         // The model's tensors and embedding tables.
  const Optimization* optimization = nullptr;  // The job's optimizer.
  DenseSnapshot dense;
  std::vector<std::string> table_receipts;  // One from each shard, if the model has tables.
  /// Older checkpoints beyond this many are removed, but never the best. 0 keeps all.
  int64_t keep = 0;
  /// Set by a master that takes over a save, which the lost master may have completed.
  bool may_already_be_committed = false;
};

struct Committed {
  std::string folder;
  std::string weights_digest;
  int64_t bytes = 0;
  int64_t written_bytes = 0;          // `bytes` without the parts linked from older checkpoints.
  std::vector<std::string> warnings;  // About old folders that are damaged, or cannot be removed.
};

/// Completes a checkpoint and renames it into place. Replaces a checkpoint of the same version, and
/// removes what failed or interrupted saves have left. After a failure the staging folder is
/// gone, and nothing else has changed.
Committed commit(FileSystem& files, const CommitRequest& request);

}  // namespace edl
