// Splits validation records off the training data by a column: the latest records by
// `data.validation_time`, or whole groups of `data.validation_group`.
#pragma once

#include "core/import/import.h"
#include "core/store/store.h"

namespace edl {

/// Splits the imported records in `store`. `import` describes those records, and is updated with
/// which of them are held out and with any warnings. Returns the records to train on. Throws a
/// UserError when the column cannot split the records.
Selection split_by_column(const SourceList& sources, const Store& store,
                          const Features::Spec& features, const DataOptions& options,
                          const PrepareContext& context, Import& import);

}  // namespace edl
