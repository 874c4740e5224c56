// Imports the files of a segment into the on-disk cache of records, and refers to them there. A
// segment is a group of training files that are imported and trained on together.
#pragma once

#include <string>
#include <vector>

#include "core/dataset/dataset.h"
#include "core/dataset/segment.h"
#include "core/store/prepare_context.h"

namespace edl {

/// Converts between the path of a training file and the name that a segment records for it: the
/// path relative to `root()` if it lies there, with C-style backslash escapes.
class SegmentNames {
 public:
  explicit SegmentNames(const DataOptions& options);

  [[nodiscard]] std::string name_of(const std::string& path) const;
  [[nodiscard]] std::string path_of(const std::string& name) const;
  [[nodiscard]] std::vector<std::string> paths_of(const Segment& segment) const;

  /// The folder that the first path of `data.train` is or lies in. Empty, or ends with a slash.
  [[nodiscard]] const std::string& root() const { return root_; }

 private:
  std::string root_;
};

/// Imports all records of the segment's files. Sets the segment's `records` to their number, and
/// its `fingerprint` to their name in the cache. If the job sets both `data.follow` and
/// `data.group`, also caches that column's values, and sets `groups` to their name in the cache.
void import_segment(Segment& segment, const Features& features, const DataOptions& options,
                    const PrepareContext& context);

/// Returns a handle to an imported segment, without touching any file. Whoever opens the handle
/// imports the segment again if the cache lacks it.
PreparedData segment_data(const Segment& segment, const DataOptions& options,
                          const std::string& cache_folder);

}  // namespace edl
