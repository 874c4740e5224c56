// From the paths in a job to the files of a data set.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/formats/format.h"

namespace edl {

struct SourceList {
  std::vector<Source> files;  // As listed. A folder or a glob gives its own in natural order.
  std::string key;            // The job key that named them, if one did.
  int64_t bytes = 0;
  std::string signature;  // Changes when a file does, without all of them being read.
  std::vector<Diagnostic> warnings;
};

/// Throws a UserError when a path gives no file.
SourceList list_sources(const std::vector<std::string>& paths, const std::string& key,
                        const std::string& format);

}  // namespace edl
