// Finds the checkpoint that a command line names, and checks whether its training run finished.
// `path` is a run or one checkpoint as the user gave it, and `located` is the checkpoint found
// there. A mirror is a copy of a run's checkpoints, in another folder or in S3.
#include "cli/workspace/checkpoint_choice.h"

#include <filesystem>

#include <nlohmann/json.hpp>

#include "cli/terminal/formatting.h"
#include "cli/workspace/run_folder.h"
#include "core/base/text.h"
#include "core/job/job.h"
#include "core/job/schedule.h"
#include "core/mirror/restore.h"
#include "core/s3/s3.h"

namespace edl {
namespace {

bool is_end_of_training(const Checkpoint& checkpoint) {
  const TrainingState& state = checkpoint.manifest.state;
  const Provenance& provenance = checkpoint.manifest.provenance;
  const Job job = job_from_toml(provenance.job, checkpoint.folder);
  // A segment is a group of training files. The last segment decides where training ends. A
  // version is a count of training steps.
  const Segment last =
      state.segments.empty() ? Segment{.records = provenance.data_records} : state.segments.back();
  return state.stopped_early || state.version >= last_version_of(job, last);
}

/// Whether training finished, judged by the checkpoints alone: a copied run may lack run.json, the
/// file that records its outcome.
bool checkpoints_reach_the_end(const std::string& checkpoints) {
  const std::unique_ptr<FileSystem> files = make_disk_file_system();
  std::vector<std::string> damage_warnings;
  const std::optional<Checkpoint> newest =
      newest_intact_checkpoint(*files, checkpoints, damage_warnings);
  return newest && is_end_of_training(*newest);
}

}  // namespace

// Without any of these options, a command takes the run's "result". That is its best checkpoint if
// the job sets `evaluation.patience` and an evaluation has given a score, or else its newest.
void CheckpointArguments::add_to(std::vector<Argument>& arguments) {
  arguments.push_back({"--best", &best, "Take the run's best checkpoint instead of its result."});
  arguments.push_back({"--last", &last, "Take the run's newest checkpoint instead of its result."});
  arguments.push_back({"--model-version V", &version, "Take the checkpoint of this version."});
}

Checkpoint CheckpointArguments::locate(FileSystem& files, const std::string& path,
                                       Console& console) const {
  if ((best && last) || ((best || last) && version)) {
    throw command_error("`--best`, `--last` and `--model-version` each choose a checkpoint",
                        "give one of them");
  }
  std::vector<std::string> warnings;
  Checkpoint checkpoint = locate_checkpoint(files, path, *this, warnings);
  console.warn(warnings);
  // The link `latest` may move while the checkpoint is in use.
  checkpoint.folder = is_s3(path) ? normal_url(checkpoint.folder)
                                  : std::filesystem::canonical(checkpoint.folder).string();
  return checkpoint;
}

// `path` may also be a file of weights.
std::string CheckpointArguments::locate_weights(FileSystem& files, const std::string& path,
                                                Console& console) const {
  return files.exists(path) && !files.is_folder(path) ? path : locate(files, path, console).folder;
}

bool names_one_checkpoint(const std::string& path, const Checkpoint& located) {
  if (is_s3(path)) return normal_url(path) == located.folder;
  std::error_code ignored;
  return std::filesystem::equivalent(path, located.folder, ignored);
}

// The run's path, unless the run finished or `path` names one checkpoint.
std::optional<std::string> unfinished_run(const std::string& path, const Checkpoint& located) {
  if (names_one_checkpoint(path, located)) return std::nullopt;
  const std::filesystem::path checkpoints = std::filesystem::path(located.folder).parent_path();
  const std::unique_ptr<FileSystem> files = make_file_system_for(path);
  if (const MirrorPlace mirror{*files, checkpoints}; is_s3(path) || is_mirror(mirror)) {
    // Only the manifests are read, since verifying would download a checkpoint again.
    const std::optional<Checkpoint> newest = newest_mirrored_manifest(mirror);
    return newest && is_end_of_training(*newest) ? std::nullopt : std::optional(path);
  }
  const std::string run = holds_run(path) ? path : checkpoints.parent_path().string();
  // run.json is absent while the run is live, and after a kill.
  const Json status = recorded_outcome(run).value("status", Json());
  const bool finished = status.is_null() ? !is_in_use(run) && checkpoints_reach_the_end(checkpoints)
                                         : status == "finished";
  return finished ? std::nullopt : std::optional(run);
}

void warn_if_unfinished(const std::string& path, const Checkpoint& located, Console& console) {
  if (const std::optional<std::string> run = unfinished_run(path, located)) {
    console.warn(Diagnostic{.code = "run_not_finished",
                            .message = backticked(short_path(*run)) + " did not finish"});
  }
}

void expect_no_divergence(const std::string& path, const Checkpoint& located) {
  const std::optional<std::string> run = unfinished_run(path, located);
  if (!run) return;
  const Json error = recorded_outcome(*run).value("error", Json());
  const Json code = error.is_object() ? error.value("code", Json()) : Json();
  if (code != "diverged" && code != "not_finite") return;
  throw UserError({.code = "run_not_finished",
                   .message = "the training of " + backticked(short_path(*run)) + " diverged",
                   .hint = "train again, or name another run or one checkpoint's folder"});
}

}  // namespace edl
