// Tells the readers of files which columns are labels.
#pragma once

#include <string>
#include <vector>

#include "core/features/data_options.h"
#include "core/features/features.h"
#include "core/formats/reader.h"

namespace edl {

/// Marks `columns` as labels in `reading`. The names must be normalised: case-folded, with `_` for
/// spaces. The list may be empty.
void set_label_columns(const std::vector<std::string>& columns, ReaderOptions& reading);

/// The column name of each label in `fitted`, the features as fitted to the training data. They may
/// come from another job's checkpoint, so a label column in this job's `options` takes precedence.
std::vector<std::string> label_columns(const Features::Spec& fitted, const DataOptions& options);

}  // namespace edl
