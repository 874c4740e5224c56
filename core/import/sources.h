// From the paths in a job to the files of a data set.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/formats/format.h"

namespace edl {

struct SourceList {
  std::vector<Source> files;  // In the job's order, and in natural order within a folder or glob.
  std::string key;            // The job key that named them, if one did.
  int64_t bytes = 0;
  std::string signature;  // A hash that changes when a file does. Large files are not read for it.
  std::vector<Diagnostic> warnings;
};

/// Throws a UserError when a path gives no file.
SourceList list_sources(const std::vector<std::string>& paths, const std::string& key,
                        const std::string& format);

}  // namespace edl
