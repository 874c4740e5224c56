// Plans a new training run under `data.follow`, which trains on files as they appear in a folder. A
// segment is a group of files that are imported and trained on together. `table` is always the
// job's parsed TOML. Mistakes are thrown as UserError.
#pragma once

#include <string>
#include <vector>

#include "cli/terminal/console.h"
#include "core/base/file_system.h"
#include "core/job/plan.h"

namespace edl {

/// Whether the job as written has `data.follow`.
bool has_data_follow(const config::Node& table);

/// For `--replay`, which trains on an earlier run's files again, in the same order: the segments
/// that the run or checkpoint at `path` has recorded. Also caps `train.max_steps` in `table` at
/// that checkpoint's number of steps.
std::vector<Segment> segments_to_replay(const std::string& path, config::Node& table,
                                        FileSystem& files, Console& console);

struct FollowedStart {
  std::vector<Segment> replayed;  // From `--replay`. All their files must still exist.
  std::vector<Segment> logged;    // Recorded by an earlier attempt that left no checkpoint.
  bool may_wait = false;          // Whether to wait for a first file, if there is none yet.
};

/// Fits the features (vocabularies, scaling) on the first segment in `start`, or else on the files
/// fully written by now.
Plan plan_followed_run(const config::Node& table, const FollowedStart& start, FileSystem& files,
                       Console& console);

}  // namespace edl
