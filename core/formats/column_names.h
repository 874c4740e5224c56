#pragma once

#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/formats/reader.h"

namespace edl {

/// Names for the `count` columns of a file that has no header: the job's, else the training
/// file's, else their positions. One column fewer means that the label is left out.
std::vector<std::string> names_for_columns(size_t count, const ReaderOptions& options,
                                           const Place& place);

std::vector<std::string> without_label(std::vector<std::string> names,
                                       const ReaderOptions& options);

}  // namespace edl
