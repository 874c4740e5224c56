// Spark, Hive and Arrow split a table into folders named `COLUMN=VALUE`, and leave that column out
// of the files.
#pragma once

#include <memory>
#include <span>

#include "core/formats/format.h"

namespace edl {

/// Sets the `partitions` of each source (data file) from the `COLUMN=VALUE` folders just above it.
void find_partitions(std::span<Source> sources);

/// Opens a data file, with its partitions as its last columns. A folder may have `=` in its name by
/// chance, so a partition with the same value for all files becomes a column only if the job names
/// that column or the training data has it.
std::unique_ptr<Reader> open_with_partitions(const Format& format, Input& input,
                                             const Source& source, const ReaderOptions& options);

}  // namespace edl
