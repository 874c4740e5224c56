#include "cli/workspace/served_path.h"

#include "cli/workspace/scoring_job.h"
#include "core/job/layer_output.h"
#include "core/mirror/checkpoint_files.h"

namespace edl {
namespace {

Plan plan_to_serve(const ServedPath& served, FileSystem& files, const Checkpoint& checkpoint) {
  if (!served.choice.any_given()) expect_no_divergence(served.path, checkpoint);
  Plan plan = plan_of_checkpoint(recorded_job(files, served.path, checkpoint),
                                 checkpoint.manifest.provenance, served.zoo);
  plan.purpose = Purpose::predict;
  if (!served.layer.empty()) output_layer(served.layer, plan);
  choose_prediction_keys(plan);
  return plan;
}

}  // namespace

std::unique_ptr<ModelWatcher> open_served_path(const ServedPath& served, Console& console) {
  const std::unique_ptr<FileSystem> files = make_checkpoint_file_system();
  const Checkpoint first = served.choice.locate(*files, served.path, console);
  auto watcher = std::make_unique<ModelWatcher>(
      WatchOptions{.path = served.path,
                   .choice = served.choice,
                   .make_files = make_checkpoint_file_system,
                   .make_plan = std::bind_front(plan_to_serve, served)},
      *files, first);
  if (!served.watches) warn_if_unfinished(served.path, first, console);
  return watcher;
}

}  // namespace edl
