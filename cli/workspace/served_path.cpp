// Loads the model at the path that `edl serve` is given.
#include "cli/workspace/served_path.h"

#include <chrono>
#include <thread>
#include <utility>

#include "cli/workspace/run_lock.h"
#include "cli/workspace/scoring_job.h"
#include "core/checkpoint/format.h"
#include "core/job/layer_output.h"
#include "core/mirror/checkpoint_files.h"

namespace edl {
namespace {

/// A plan is a job with its features and its model's structure, but no weights. `served.zoo` is the
/// path of the model's plug-in, if it has moved since training.
Plan plan_to_serve(const ServedPath& served, FileSystem& files, const Checkpoint& checkpoint) {
  // Refuses a run that diverged, unless the user chose a checkpoint with an option like `--best`.
  if (!served.checkpoint_choice.any_given()) expect_no_divergence(served.path, checkpoint);
  Plan plan = plan_of_checkpoint(recorded_job(files, served.path, checkpoint),
                                 checkpoint.manifest.provenance, served.zoo);
  plan.purpose = Purpose::predict;
  if (!served.layer.empty()) cut_plan_after_layer(served.layer, plan);
  choose_record_id_columns(plan);
  return plan;
}

/// With `--watch`, waits for a checkpoint for as long as `edl train` is running in `served.path`.
Checkpoint first_checkpoint(const ServedPath& served, FileSystem& files, Console& console) {
  constexpr std::chrono::milliseconds retry_interval{200};
  for (bool has_said_waiting = false;; std::this_thread::sleep_for(retry_interval)) {
    // Check for a live training run before looking for a checkpoint. In the other order, a run that
    // saves and exits between the two checks would be reported as having no checkpoint.
    const bool may_wait =
        served.watches && (is_in_use(served.path) || is_in_use(served.path + "/latest"));
    try {
      return served.checkpoint_choice.locate(files, served.path, console);
    } catch (const UserError& error) {
      if (!may_wait || error.diagnostics().front().code != "no_checkpoint") throw;
    }
    if (!std::exchange(has_said_waiting, true))
      console.say("waiting for a checkpoint of " + backticked_path(served.path));
  }
}

}  // namespace

std::unique_ptr<ModelWatcher> open_served_path(const ServedPath& served, Console& console) {
  const std::unique_ptr<FileSystem> files = make_checkpoint_file_system();
  const Checkpoint first = first_checkpoint(served, *files, console);
  auto watcher = std::make_unique<ModelWatcher>(
      WatchOptions{.path = served.path,
                   .choice = served.checkpoint_choice,
                   .make_files = make_checkpoint_file_system,
                   .make_plan = std::bind_front(plan_to_serve, served)},
      *files, first);
  if (!served.watches) warn_if_unfinished(served.path, first, console);
  return watcher;
}

}  // namespace edl
