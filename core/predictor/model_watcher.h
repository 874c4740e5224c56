// Holds the model that is being served, and replaces it when a newer checkpoint appears.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/checkpoint/catalog.h"
#include "core/predictor/served_model.h"

namespace edl {

struct WatchOptions {
  /// A training run's folder, a job's folder of runs, a copy of a run's checkpoints
  /// (`checkpoint.mirror`), or one checkpoint.
  std::string path;
  CheckpointChoice choice;  // Which checkpoint to serve, such as the latest or the best.
  /// Makes a file system for each poll. While it exists, the checkpoints that the poll has opened
  /// are pinned, so that training cannot delete them.
  std::function<std::unique_ptr<FileSystem>()> make_files;
  /// Builds the plan: the job, model graph and features that serving needs besides the weights.
  /// Called for the first checkpoint, and for any that changes these. May throw a UserError.
  std::function<Plan(FileSystem&, const Checkpoint&)> make_plan;
};

struct PollResult {
  bool swapped = false;
  bool read_all_rows = false;  // False if the swap read only the changed embedding rows.
  /// Why newer checkpoints are not served. A warning is not repeated when its checkpoint is
  /// retried.
  std::vector<Diagnostic> warnings;
};

class ModelWatcher {
 public:
  /// Loads `first`, which was found at the options' path through `files`. Throws a UserError.
  ModelWatcher(WatchOptions options, FileSystem& files, const Checkpoint& first);

  /// Any thread may call this. Hold the model for only one request, since holding it keeps its
  /// embedding rows in memory after a swap.
  [[nodiscard]] std::shared_ptr<const ServedModel> current() const;

  /// Looks for a newer model, and swaps it in. It is quick when there is none. One thread at a
  /// time may call it. Whatever goes wrong becomes a warning, and the old model stays.
  PollResult poll();

 private:
  /// Whether to read the checkpoints: `listing` has changed, or it is time to retry a failed load.
  [[nodiscard]] bool is_due(const std::string& listing);
  /// Serves the newest checkpoint that loads or, depending on `options_.choice`, the one that its
  /// manifest names as the best so far. False if any load failed.
  bool follow(FileSystem& files, const std::vector<std::string>& folders, PollResult& result);
  [[nodiscard]] bool has_same_plan(const Checkpoint& checkpoint) const;
  [[nodiscard]] bool is_of_same_run(const Checkpoint& checkpoint) const;
  void swap_to(FileSystem& files, const Checkpoint& checkpoint, PollResult& result);
  /// A swap keeps an embedding table's changed rows apart from its older rows. This merges them.
  void compact();
  void publish(ServedModel model);
  /// Adds a warning to `result`, unless `subject` is in `warned_`.
  void warn(const std::string& subject, Diagnostic cause, PollResult& result);

  WatchOptions options_;
  Provenance provenance_;         // The job, graph and features that the current model came from.
  std::string listing_;           // Identifies the checkpoints that the last poll found.
  int64_t failed_polls_ = 0;      // The polls that have failed since `listing_` changed.
  std::set<std::string> warned_;  // What was warned of since the last swap without failures.

  mutable std::mutex mutex_;  // Guards `current_`, and is held only to copy it.
  std::shared_ptr<const ServedModel> current_;
};

}  // namespace edl
