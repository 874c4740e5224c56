// A text table may name its images by their paths, relative to its own folder. It then reads as a
// folder of images does: the column `image` holds each image's bytes, and `file` holds its path.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/formats/format.h"

namespace edl {

/// Opens a text table, with its images if `options` states or allows a column of their paths.
std::unique_ptr<Reader> open_with_images(const Format& format, Input& input, const Source& source,
                                         const ReaderOptions& options);

/// Whether a table's records have `image` and `file` besides its own columns.
bool has_named_images(const FileInfo& info);

/// Every file that `open_with_images` could read for this source, whichever column it takes. Some
/// may not exist. It ends at the first mistake in the table, which the import reports.
std::vector<std::string> images_named_by(const Source& source, ReaderOptions options);

}  // namespace edl
