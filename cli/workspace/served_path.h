// Loads the model at the path that `edl serve` is given.
#pragma once

#include <memory>
#include <string>

#include "cli/workspace/checkpoint_choice.h"
#include "core/predictor/model_watcher.h"

namespace edl {

struct ServedPath {
  std::string path;
  CheckpointArguments checkpoint_choice;
  std::string layer;  // If set, this layer's outputs are served in place of predictions.
  std::string zoo;    // `--zoo`: the path of the model's plug-in library, if that has moved.
  /// `--watch`: newer checkpoints will be served too, so unfinished training draws no warning.
  bool watches = false;
};

/// Finds the checkpoint that `path` and `checkpoint_choice` select, and loads it. With `watches`,
/// waits for a running job's first checkpoint. Throws a UserError for a user's mistake.
std::unique_ptr<ModelWatcher> open_served_path(const ServedPath& served, Console& console);

}  // namespace edl
