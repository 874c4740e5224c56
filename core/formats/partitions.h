// Spark, Hive and Arrow split a table into folders named `COLUMN=VALUE`, and leave that column out
// of the files.
#pragma once

#include <memory>
#include <span>

#include "core/formats/format.h"

namespace edl {

/// Sets the `partitions` of a data set's tables, from the folders directly above each.
void find_partitions(std::span<Source> sources);

/// Opens a table with its partitions as its last columns. A partition that is the same for all the
/// files may be any folder with `=` in its name, so it counts only if the job or the training data
/// names it.
std::unique_ptr<Reader> open_with_partitions(const Format& format, Input& input,
                                             const Source& source, const ReaderOptions& options);

}  // namespace edl
