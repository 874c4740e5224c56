// Finds the checkpoint that a command line names. A path may name one checkpoint, or a run (a
// training job's folder). A run stands for its newest checkpoint, or with early stopping its best.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/terminal/command.h"
#include "core/checkpoint/catalog.h"

namespace edl {

struct CheckpointArguments : CheckpointChoice {
  /// Declares the options `--best`, `--last` and `--model-version`.
  void add_to(std::vector<Argument>& arguments);

  [[nodiscard]] bool any_given() const { return best || last || version; }

  /// `path` is a checkpoint or a run. The returned checkpoint is verified, and its folder is
  /// absolute. The `files` object locks it until destroyed, so that a live run cannot remove it.
  [[nodiscard]] Checkpoint locate(FileSystem& files, const std::string& path,
                                  Console& console) const;
  /// The folder that `locate` finds, or `path` itself when that is a file.
  [[nodiscard]] std::string locate_weights(FileSystem& files, const std::string& path,
                                           Console& console) const;
};

/// Whether `path` names the checkpoint itself and not its run. `located` is what `locate` found.
bool names_one_checkpoint(const std::string& path, const Checkpoint& located);

/// The run that `path` stands for, if its training has not reached its end. Nothing when the path
/// names one checkpoint.
std::optional<std::string> unfinished_run(const std::string& path, const Checkpoint& located);

/// Warns if there is an `unfinished_run`.
void warn_if_unfinished(const std::string& path, const Checkpoint& located, Console& console);

/// Refuses a `path` that stands for a run whose training diverged, as even its saved weights may be
/// far off.
void expect_no_divergence(const std::string& path, const Checkpoint& located);

}  // namespace edl
