// For a warm start: brings a checkpoint's features (`start`) up to date with the columns of the new
// job's data. What was fitted before stays as it is, since the weights depend on it. A user's
// mistakes are thrown as UserError.
#pragma once

#include "core/features/data_options.h"
#include "core/features/features.h"
#include "core/store/prepare_context.h"

namespace edl {

/// Drops the columns that the job ignores, that the files lack, or that a two-tower retrieval model
/// no longer takes as an input of either tower. Reads only the first records of the data.
Features without_dropped_columns(const Features& start, const DataOptions& options,
                                 const ModelNeeds& needs, const PrepareContext& context);

/// Fits and adds the columns and feature crosses that `start` lacks, the columns that `start`
/// ignores but the new job gives a role (number, category, id...), and the numeric columns that
/// were constant and have begun to vary.
Features with_new_columns(const Features& start, const DataOptions& options,
                          const ModelNeeds& needs, const PrepareContext& context);

}  // namespace edl
