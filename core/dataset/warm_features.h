// Brings a checkpoint's columns up to date with the data of a run that starts from it. What was
// fitted before stays as it is, since the weights depend on it. Mistakes are thrown as UserError.
#pragma once

#include "core/features/data_options.h"
#include "core/features/features.h"
#include "core/store/prepare_context.h"

namespace edl {

/// Drops the columns that the job ignores, the files lack or the model's towers no longer list.
/// Reads only the start of the data.
Features without_lost_columns(const Features& start, const DataOptions& options,
                              const ModelNeeds& needs, const PrepareContext& context);

/// Fits and adds the columns and crosses that `start` lacks, the ignored columns that the job now
/// gives a role, and constant numbers that have begun to vary.
Features with_new_columns(const Features& start, const DataOptions& options,
                          const ModelNeeds& needs, const PrepareContext& context);

}  // namespace edl
