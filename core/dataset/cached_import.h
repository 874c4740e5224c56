// The imports of import.h, done once for each state of the files and the job.
#pragma once

#include "core/dataset/locator.h"
#include "core/import/import.h"

namespace edl {

Import cached_import_and_fit(const SourceList& sources, const DataOptions& options,
                             const ModelNeeds& needs, const PrepareContext& context);

Import cached_import_for(const SourceList& sources, const Features& features, ReadOptions::Use use,
                         const DataOptions& options, const PrepareContext& context);

/// Sees that the context's cache has the locator's store. Throws when the files give another.
void import_again(const Locator& locator, const Features& features, ReadOptions::Use use,
                  const DataOptions& options, PrepareContext context);

}  // namespace edl
