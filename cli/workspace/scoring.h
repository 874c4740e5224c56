// Runs a checkpoint's model over data, for `edl evaluate` and `edl predict`. A user's mistakes are
// thrown as UserError.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "cli/workspace/checkpoint_choice.h"
#include "cli/workspace/job_file.h"
#include "cli/workspace/output_guard.h"
#include "cli/workspace/temporary_folder.h"
#include "core/job/drift.h"
#include "core/job/planning.h"
#include "core/mirror/checkpoint_files.h"
#include "core/supervisor/outcome.h"

namespace edl {

class Scoring {
 public:
  explicit Scoring(Purpose purpose) : purpose_(purpose) {}

  /// The command-line arguments, which are parsed into this object.
  [[nodiscard]] std::vector<Argument> arguments();

  /// Finds the checkpoint, and returns a plan: the checked job with its model built. No data is
  /// read yet. With a `layer`, the model gives that layer's values in place of predictions.
  Plan plan(Console& console, const std::string& layer = "");
  /// Prepares the data, and reports how it differs from the checkpoint's training data.
  std::vector<ColumnDrift> read_data(Plan& plan, Console& console) const;

  /// A guard that keeps the predictions file from overwriting the job, its data or the checkpoint.
  [[nodiscard]] OutputGuard output_guard(const Plan& plan) const;

  /// Scores small data in this process, and larger data in a cluster of processes. A cluster's logs
  /// go to `scratch`, which is kept after a failure.
  Outcome run(const Plan& plan, TemporaryFolder& scratch, Console& console) const;

  /// The checkpoint's version, once `plan` has found the checkpoint.
  [[nodiscard]] int64_t model_version() const { return located_checkpoint_.manifest.state.version; }

 private:
  /// `--checkpoint`, or else the folder of the job's latest run.
  [[nodiscard]] std::string path_to_search() const;
  /// Puts the paths of `--data` into `job`.
  void use_data_option(config::Node& job) const;
  /// The key in the job's [data] that names the files to score: `predict` or `validation`.
  [[nodiscard]] std::string data_key() const;

  Purpose purpose_;  // To evaluate or to predict.
  JobArguments job_;
  std::string checkpoint_;  // The path of `--checkpoint`: a checkpoint, or a whole run.
  CheckpointArguments checkpoint_choice_;  // Which of a run's checkpoints to use.
  std::vector<std::string> data_;          // The paths of `--data`.

  /// Reads `located_checkpoint_`, and keeps it locked so that a live run cannot delete it.
  std::unique_ptr<FileSystem> files_ = make_checkpoint_file_system();
  Job given_job_;  // The job before `--data` replaces any of its paths.
  Checkpoint located_checkpoint_;
  /// Whether the job or the command line sets any [cluster] option.
  bool has_cluster_options_ = false;
  /// Whether `data.key`, the columns that identify a record, defaulted to the column that was
  /// inferred to hold record ids in the training data.
  bool key_is_inferred_ = false;
};

/// Adds passes over an evaluation's data, after `read_data`. They give metrics for each value of
/// the column `by` (`--by`), and each column's permutation importance (`--importance`).
void add_extra_passes(const std::string& by, bool importance, Plan& plan, Console& console);

}  // namespace edl
