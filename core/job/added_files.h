// Files that are added to `data.train` between the commands of a run without `data.follow`. They
// become a further segment, which gets `train.epochs` passes once the earlier ones have had theirs.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/job/planning.h"

namespace edl {

/// The one segment of a new run's plan. None for data that is no list of files with records: a
/// pipe, synthetic records, or images, which would make each manifest huge.
std::vector<Segment> first_segment_of(const Plan& plan);

/// The paths that give the data of the run's first segment: its files if others have been added,
/// and else `data.train` itself.
std::vector<std::string> paths_of_first_segment(const DataOptions& options,
                                                std::span<const Segment> recorded);

/// The plan of a run that goes on from `manifest`. It refuses a change of any segment after the
/// first. `check_resumed_plan` checks the first.
Plan resume_with_added_files(CheckedJob checked, const Job& recorded, const Manifest& manifest,
                             const PrepareContext& context);

/// The plan's last segment. If the plan lists none, all its training data counts as one.
Segment last_segment_of(const Plan& plan);

}  // namespace edl
