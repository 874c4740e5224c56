// Tells the readers of files which columns are labels.
#pragma once

#include <string>
#include <vector>

#include "core/features/data_options.h"
#include "core/features/features.h"
#include "core/formats/reader.h"

namespace edl {

/// Marks `columns`, given by their normalised names, as labels in `reading`. The list may be empty.
void set_label_columns(const std::vector<std::string>& columns, ReaderOptions& reading);

/// The column name of each label in the fitted features. `fitted` may come from another job's
/// checkpoint, so a label column that this job's `options` name takes precedence.
std::vector<std::string> label_columns(const Features::Parts& fitted, const DataOptions& options);

}  // namespace edl
