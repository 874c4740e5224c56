// What `data.follow` asks of a job's keys, its features and its recorded files.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/job/planning.h"

namespace edl {

/// Adds an error for each key that makes no sense with, or without, `data.follow`.
void check_follow_keys(const Job& job, Problems& problems);

/// Throws a UserError unless `data.train` has a folder or a glob in which files can appear.
void expect_followable(const DataOptions& options);

/// Removes the vocabulary of each categorical column that has an embedding table, so that a value
/// which the first files lack gets a row too. Warns of the columns that must keep theirs.
Features with_open_vocabularies(const Features& features, const PrepareContext& context);

/// The segments of `logged`, from number `first`, up to the first whose files have changed or gone.
/// Warns of that one.
std::vector<Segment> intact_segments(const DataOptions& options, std::span<const Segment> logged,
                                     size_t first, const PrepareContext& context);

/// Throws a UserError unless all files of `recorded` are as they were.
void expect_replayable(const DataOptions& options, std::span<const Segment> recorded);

/// The plan of a followed run that goes on from `manifest`. It needs only the files that the
/// checkpoint does not cover, and refuses a recorded file that has changed.
Plan resume_following(const CheckedJob& checked, const Manifest& manifest,
                      std::span<const Segment> logged, PrepareContext context);

}  // namespace edl
