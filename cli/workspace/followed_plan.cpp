// Plans a new training run under `data.follow`, which trains on files as they appear in a folder. A
// segment is a group of files that are imported and trained on together. `table` is always the
// job's parsed TOML, and a "version" is a count of training steps.
#include "cli/workspace/followed_plan.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include <fmt/core.h>

#include "cli/terminal/formatting.h"
#include "cli/workspace/checkpoint_choice.h"
#include "cli/workspace/data_context.h"
#include "cli/workspace/job_file.h"
#include "cli/workspace/training_plan.h"
#include "core/base/text.h"
#include "core/dataset/folder_watch.h"
#include "core/job/following.h"
#include "core/job/schedule.h"

namespace edl {
namespace {

using FloatSeconds = std::chrono::duration<double>;

constexpr FloatSeconds least_pause_between_looks{0.05};

/// Polls the training folder until it has files that are completely written, and returns those.
Segment first_files(const DataOptions& options, bool may_wait, Console& console) {
  FolderWatch watch(options, {}, [&](const Diagnostic& warning) { console.warn(warning); });
  const std::string folder = backticked(short_path(options.train[0]));
  for (bool has_said_waiting = false;;) {
    watch.look(FloatSeconds(std::chrono::system_clock::now().time_since_epoch()).count());
    Segment segment;
    while (std::optional<SegmentFile> file = watch.take()) segment.files.push_back(*file);
    if (!segment.files.empty()) return segment;
    // A file counts as complete once it has stayed unchanged for `data.settle_seconds`. The watch
    // has settled once it has been polling for that long.
    if (watch.has_settled() && !may_wait) {
      refuse_key("data.train", folder + " has no whole file yet",
                 "`edl train` waits for the first, and fits the features on it");
    }
    if (watch.has_settled() && !std::exchange(has_said_waiting, true)) {
      console.say("waiting for the first file in " + folder);
    }
    std::this_thread::sleep_for(
        std::max(least_pause_between_looks, FloatSeconds(settle_seconds_of(options))));
  }
}

/// For `--replay`, which trains again on an earlier run's segments: throws unless `train` gives
/// each segment as many steps as that run did.
void expect_recorded_steps(const TrainOptions& train, std::span<const Segment> replayed) {
  for (size_t i = 1; i < replayed.size(); ++i) {
    const int64_t end = Schedule(train, replayed[i - 1]).last_version();
    if (end == replayed[i].first_version || end == train.max_steps) continue;
    refuse_key("train.minibatch_size",
               "cannot replay the run: this job cuts its files into other steps",
               "give `train.minibatch_size`, `train.grads_to_wait` and `train.mode` as the run's "
               "job.toml has them");
  }
}

}  // namespace

bool has_data_follow(const config::Node& table) {
  Problems reported_later;
  return read_job(table, reported_later).data.follow;
}

std::vector<Segment> segments_to_replay(const std::string& path, config::Node& table,
                                        FileSystem& files, Console& console) {
  const Checkpoint checkpoint = CheckpointArguments{{.last = true}}.locate(files, path, console);
  const TrainingState& state = checkpoint.manifest.state;
  if (!has_data_follow(table) ||
      !job_from_toml(checkpoint.manifest.provenance.job, checkpoint.folder).data.follow) {
    throw command_error("`--replay` needs `data.follow` in both the job and the run",
                        "any other job makes the same steps whenever it is trained");
  }
  if (state.version == 0) {
    throw command_error(backticked(short_path(path)) + " has made no step to replay",
                        "name a run that has trained");
  }
  Problems reported_later;
  const int64_t end = read_job(table, reported_later).train.max_steps.value_or(state.version);
  section_of(table, "train")
      .set("max_steps", config::Node::of_integer(std::min(end, state.version)));
  return state.segments;
}

// `start.logged` holds the segments that this run logged when it was last started, if it saved no
// checkpoint then. They are reused up to the first in which a file has changed or gone.
Plan plan_followed_run(const config::Node& table, const FollowedStart& start, FileSystem& files,
                       Console& console) {
  console.set_job(table);
  Problems problems;
  const Job stated = read_job(table, problems);
  check_follow_keys(stated, problems);
  if (stated.data.train.empty()) check_training_job(table, console);  // Throws: there is no data.
  problems.throw_if_errors();
  expect_followable(stated.data);
  const PrepareContext context = data_context(console, stated.seed);
  expect_replayable(stated.data, start.replayed);
  std::vector<Segment> segments =
      start.replayed.empty() ? intact_segments(stated.data, start.logged, /*first=*/0, context)
                             : start.replayed;
  if (segments.empty()) segments = {first_files(stated.data, start.may_wait, console)};

  const std::vector<std::string> first_paths = SegmentNames(stated.data).paths_of(segments[0]);
  CheckedJob checked = check_training_job(table, console, first_paths);
  expect_recorded_steps(checked.job.train, start.replayed);
  const std::vector<std::string> followed = std::exchange(checked.job.data.train, first_paths);
  Plan plan = plan_new_run(std::move(checked), files, console);
  plan.job.data.train = followed;

  segments[0].records = plan.train.records;
  segments[0].fingerprint = plan.train.fingerprint;
  for (Segment& later : std::span(segments).subspan(1)) {
    later.first_version = later.first_epoch = 0;  // The master sets these later.
    import_segment(later, plan.features, plan.job.data, context);
  }
  plan.segments = std::move(segments);
  return plan;
}

}  // namespace edl
