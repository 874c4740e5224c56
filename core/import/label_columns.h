// Tells the readers of files which columns are labels.
#pragma once

#include <string>
#include <vector>

#include "core/features/data_options.h"
#include "core/features/features.h"
#include "core/formats/reader.h"

namespace edl {

/// `columns` are normalised names. The list may be empty.
void set_label_columns(const std::vector<std::string>& columns, ReaderOptions& reading);

/// The fitted labels' columns. A job that starts from another's checkpoint may have its own names
/// for them.
std::vector<std::string> label_columns(const Features::Parts& fitted, const DataOptions& options);

}  // namespace edl
