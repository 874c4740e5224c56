// Reads the column that the job key `data.group` names, which groups the records for per-group
// metrics. It is read apart from the features, so it may be any column, and naming it changes
// neither the cache of imported records nor what is learnt from them.
#pragma once

#include <cstdint>

#include "core/import/import.h"

namespace edl {

/// Writes each record's group to a file in the cache, and returns that file's name and warnings.
/// `sources` are the data files. Throws a UserError if they lack the column, or no record has a
/// value in it.
Import import_groups(const SourceList& sources, const Features& features,
                     const DataOptions& options, const PrepareContext& context);

class Store;  // A memory-mapped file in the cache.

/// The hash of a record's group, or 0 if it has none. `list` is the file that `import_groups`
/// wrote, and `number` is the record's position in the data files.
uint64_t group_of_record(const Store& list, int64_t number);

}  // namespace edl
