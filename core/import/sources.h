// Expands the paths in a job into the files of a data set. A Source is one such file.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/features/data_options.h"
#include "core/formats/format.h"

namespace edl {

struct SourceList {
  std::vector<Source> files;  // In the job's order, and in natural order within a folder or glob.
  std::vector<std::string> listed_image_paths;  // Images whose paths are values in the data files.
  std::string key;                              // The job key that gave `files`, if any.
  int64_t bytes = 0;                            // The total size of `files`.
  int64_t image_bytes = 0;                      // The total size of `listed_image_paths`.
  std::string signature;  // A hash that changes when a file does. Large files are not read for it.
  std::vector<Diagnostic> warnings;
};

/// `key` is the job key that gave `paths`. Throws a UserError when a path gives no file.
SourceList list_sources(const std::vector<std::string>& paths, const std::string& key,
                        const DataOptions& options);

/// The files that `list_sources` would give, which may be none. It opens no file.
std::vector<Source> find_sources(const std::vector<std::string>& paths, const std::string& key,
                                 const DataOptions& options);

/// How the job asks for its files to be read.
ReaderOptions reader_options(const DataOptions& options);

}  // namespace edl
