// A data table, such as a CSV or Parquet file, may have a column of image paths, relative to the
// table's folder. Each record then gains the column `image`, with the image's bytes, and the column
// `file`, with its path.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/formats/format.h"

namespace edl {

/// Opens a data table. The reader also loads the images if `options` names a column of image paths,
/// or if such a column is detected.
std::unique_ptr<Reader> open_with_images(const Format& format, Input& input, const Source& source,
                                         const ReaderOptions& options);

/// Whether a table's records have `image` and `file` besides its own columns.
bool has_images_from_paths(const FileInfo& info);

/// Every image file that `open_with_images` could read for the data file `source`, whichever column
/// of paths it chooses. Some may not exist. The list stops silently at the first error that makes
/// the table unreadable, since importing the table reports that error.
std::vector<std::string> images_named_by(const Source& source, ReaderOptions options);

}  // namespace edl
