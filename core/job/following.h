// Under the job key `data.follow`, a run trains on new files as they appear, one segment (a set of
// files imported together) after another. This file checks, adapts and resumes such a job.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/job/planning.h"

namespace edl {

/// Adds an error for each job key that makes no sense with, or without, `data.follow`.
void check_follow_keys(const Job& job, Problems& problems);

/// Throws a UserError unless `data.train` has a folder or a glob in which files can appear.
void expect_followable(const DataOptions& options);

/// Removes the vocabulary of each categorical column that has an embedding table, so that values
/// the first files lack get embeddings too. Warns of the columns that must keep a vocabulary.
Features with_open_vocabularies(const Features& features, const PrepareContext& context);

/// `logged` is the run's log of segments. Returns its segments from index `first` on, but stops
/// with a warning before a segment in which a file has changed or gone.
std::vector<Segment> intact_segments(const DataOptions& options, std::span<const Segment> logged,
                                     size_t first, const PrepareContext& context);

/// For `--replay`, which trains again on the segments that an earlier run has `recorded`. Throws a
/// UserError unless all their files still exist and are unchanged.
void expect_replayable(const DataOptions& options, std::span<const Segment> recorded);

/// Plans to resume a run from the checkpoint that `manifest` describes. Files that the checkpoint
/// has finished training on may be gone. Throws a UserError if a file that it lists has changed.
Plan resume_following(const CheckedJob& checked, const Manifest& manifest,
                      std::span<const Segment> logged, PrepareContext context);

}  // namespace edl
