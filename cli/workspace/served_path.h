// Loads the model at the path that `edl serve` is given.
#pragma once

#include <memory>
#include <string>

#include "cli/workspace/checkpoint_choice.h"
#include "core/predictor/model_watcher.h"

namespace edl {

struct ServedPath {
  std::string path;
  CheckpointArguments choice;
  std::string layer;     // If set, its values are given in place of the predictions.
  std::string zoo;       // The model's plug-in, if it has moved since training.
  bool watches = false;  // `--watch`, under which an unfinished run gets no warning.
};

/// Finds the checkpoint as `edl predict` does, and loads it. Mistakes are thrown as UserError.
std::unique_ptr<ModelWatcher> open_served_path(const ServedPath& served, Console& console);

}  // namespace edl
