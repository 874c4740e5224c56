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
  std::string path;  // A run, a job's folder, a mirror, or one checkpoint.
  CheckpointChoice choice;
  /// Makes a file system for each poll. Destroying it lets the run prune what the poll has read.
  std::function<std::unique_ptr<FileSystem>()> make_files;
  /// Called only for a checkpoint of another job, graph or features. May throw a UserError.
  std::function<Plan(FileSystem&, const Checkpoint&)> make_plan;
};

struct PollResult {
  bool swapped = false;
  bool read_all_rows = false;  // False if the swap read only the rows that had changed.
  /// Why newer checkpoints are not served. Each is given once, however often it is tried again.
  std::vector<Diagnostic> warnings;
};

class ModelWatcher {
 public:
  /// Loads `first`, which was found at the options' path through `files`. Throws a UserError.
  ModelWatcher(WatchOptions options, FileSystem& files, const Checkpoint& first);

  /// Any thread may call this. Hold the result for only one request: it keeps its rows in memory.
  [[nodiscard]] std::shared_ptr<const ServedModel> current() const;

  /// Looks for a newer model, and swaps it in. It is quick when there is none. One thread at a
  /// time may call it. Whatever goes wrong becomes a warning, and the old model stays.
  PollResult poll();

 private:
  [[nodiscard]] bool is_due(const std::string& listing);
  /// Serves the newest choice among the whole checkpoints. False if a newer one failed to load.
  bool follow(FileSystem& files, const std::vector<std::string>& folders, PollResult& result);
  [[nodiscard]] bool has_same_plan(const Checkpoint& checkpoint) const;
  [[nodiscard]] bool is_of_same_run(const Checkpoint& checkpoint) const;
  void swap_to(FileSystem& files, const Checkpoint& checkpoint, PollResult& result);
  void compact();
  void publish(ServedModel model);
  void warn(const std::string& subject, Diagnostic cause, PollResult& result);

  WatchOptions options_;
  Provenance provenance_;         // Of the current model.
  std::string listing_;           // What the last poll found at the path.
  int64_t failed_polls_ = 0;      // Since the listing changed.
  std::set<std::string> warned_;  // The subjects of the warnings since the last clean swap.

  mutable std::mutex mutex_;  // Guards `current_`, and is held only to copy it.
  std::shared_ptr<const ServedModel> current_;
};

}  // namespace edl
