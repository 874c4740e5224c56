// A run's training data is a list of segments, which are trained on one after another. The first
// holds the files that the run began with, and each later one holds files that were added.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace edl {

struct SegmentFile {
  /// The path below the folder of `data.train`, so that the data may move. It has C's escapes, so
  /// that any name is UTF-8.
  std::string name;

  // The next three are set only under `data.follow`, where a file may be deleted after it is read.
  int64_t bytes = 0;
  std::string stamp;     // Changes when the file is written, and is known without reading it.
  std::string checksum;  // Of its bytes.

  bool operator==(const SegmentFile&) const = default;
};

struct Segment {
  int64_t first_version = 0;  // Its first step leads from this version.
  int64_t first_epoch = 0;    // The epochs of all earlier segments. Under `data.follow`, one each.
  int64_t records = 0;
  std::string fingerprint;  // The checksum of its imported records, and their name in the cache.
  std::string groups;       // The cache's name for its records' `data.group` values, or empty.
  std::vector<SegmentFile> files;

  bool operator==(const Segment&) const = default;
};

}  // namespace edl
