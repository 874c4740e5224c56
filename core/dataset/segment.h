// A run's training data is a list of segments, which are trained on one after another. The first
// holds the files that the run began with, and each later one holds files that were added. A
// segment's files are parsed once, and the parsed records are cached on disk.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace edl {

struct SegmentFile {
  /// The path relative to the training data's folder, so that the data may move. It is escaped as
  /// in C, so that any name is valid UTF-8.
  std::string name;

  // `bytes`, `stamp` and `checksum` are set only under `data.follow`, which trains on new files as
  // they appear. Such a file may be deleted after it is read.
  int64_t bytes = 0;
  std::string stamp;     // The file's modification time.
  std::string checksum;  // Of its bytes.

  bool operator==(const SegmentFile&) const = default;
};

struct Segment {
  int64_t first_version = 0;  // How many training steps come before the segment.
  int64_t first_epoch = 0;    // The earlier segments' epochs in all (one each under `data.follow`).
  int64_t records = 0;
  std::string fingerprint;  // The checksum of its parsed records, which names their cache file.
  /// The name of the cache file that lists each record's group, or empty. A group is a user or a
  /// query, say, within which ranking metrics compare records.
  std::string groups;
  std::vector<SegmentFile> files;

  bool operator==(const Segment&) const = default;
};

}  // namespace edl
