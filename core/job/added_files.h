// Resumes a run after files were added to `data.train`, in a job that does not watch for new files
// (`data.follow`). A run's data is a list of *segments*: groups of files that are trained on one
// after another. The added files become a new segment, which gets `train.epochs` passes after the
// earlier segments finish. A Plan is a job together with its features, model and data.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/job/planning.h"

namespace edl {

/// The single segment of a new run. The list is empty for a pipe and for synthetic records, which
/// have no files to record, and for image files, whose names would make each checkpoint's manifest
/// huge.
std::vector<Segment> first_segment_of(const Plan& plan);

/// The paths of the run's first segment: that segment's own files if more files have been added
/// since, and otherwise `data.train` itself. `recorded` is the checkpoint's list of segments.
std::vector<std::string> paths_of_first_segment(const DataOptions& options,
                                                std::span<const Segment> recorded);

/// The plan of a run that resumes from the checkpoint with this `manifest`. `recorded` is the job
/// saved in that checkpoint. Throws if the files of any segment after the first have changed since
/// then. The first segment is left for `check_resumed_plan` to check.
Plan resume_with_added_files(CheckedJob checked, const Job& recorded, const Manifest& manifest,
                             const PrepareContext& context);

/// The plan's last segment. If the plan lists none, all its training data is one segment.
Segment last_segment_of(const Plan& plan);

}  // namespace edl
