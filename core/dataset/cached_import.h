// Imports data files into a store (a cache file of parsed records), unless the cache already has a
// store for these files and options.
#pragma once

#include "core/dataset/locator.h"
#include "core/import/import.h"

namespace edl {

/// Identifies this executable in cache keys, since another build may parse the files differently.
std::string build_identity();

/// A copy of `options` that holds no record out for validation.
DataOptions without_split(DataOptions options);

/// Imports training records, and fits the features to them. `needs` says which form of input the
/// model takes, such as embedding ids or one-hot vectors.
Import cached_import_and_fit(const SourceList& sources, const DataOptions& options,
                             const ModelNeeds& needs, const PrepareContext& context);

/// Imports records for features that are already fitted.
Import cached_import_for(const SourceList& sources, const Features& features, ReadOptions::Use use,
                         const DataOptions& options, const PrepareContext& context);

/// Imports the column that the job's `data.group` names, by which ranking metrics group records
/// (such as a user or a query). The result's store is a list of each record's group.
Import cached_import_of_groups(const SourceList& sources, const Features& features,
                               const DataOptions& options, const PrepareContext& context);

/// Imports training records. The returned features are `features` plus the records' new categories.
Import cached_import_and_grow(const SourceList& sources, const Features& features,
                              const DataOptions& options, const PrepareContext& context);

/// Recreates the stores that `locator` names, in `context.cache_folder`. Throws if the data files
/// now give different records.
void import_again(const Locator& locator, const Features& features, ReadOptions::Use use,
                  const DataOptions& options, PrepareContext context);

}  // namespace edl
