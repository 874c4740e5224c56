// Imports data files into a store of records, unless the cache has one for these files and options.
#pragma once

#include "core/dataset/locator.h"
#include "core/import/import.h"

namespace edl {

/// Identifies this executable, since another build may parse the same files differently.
std::string build_stamp();

/// A copy of `options` that holds no record out for validation.
DataOptions without_split(DataOptions options);

Import cached_import_and_fit(const SourceList& sources, const DataOptions& options,
                             const ModelNeeds& needs, const PrepareContext& context);

Import cached_import_for(const SourceList& sources, const Features& features, ReadOptions::Use use,
                         const DataOptions& options, const PrepareContext& context);

/// The result's `store` names the list of each record's `data.group`.
Import cached_import_of_groups(const SourceList& sources, const Features& features,
                               const DataOptions& options, const PrepareContext& context);

/// Imports training records, and gives the features with the records' new categories.
Import cached_import_and_grow(const SourceList& sources, const Features& features,
                              const DataOptions& options, const PrepareContext& context);

/// Puts the locator's stores into the context's cache. Throws if the files now give other records.
void import_again(const Locator& locator, const Features& features, ReadOptions::Use use,
                  const DataOptions& options, PrepareContext context);

}  // namespace edl
