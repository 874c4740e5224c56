// Tells, without reading a data file, whether it has changed or is still being written.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace edl {

/// A file's size and modification time. If its stamp differs, a file has changed.
struct FileStamp {
  int64_t bytes = 0;
  std::string modified_text;  // The modification time in full precision. Moving the file keeps it.
  double modified = 0;        // In seconds since 1970.

  bool operator==(const FileStamp&) const = default;
};

/// Nothing unless `path` is a regular file or an S3 object.
std::optional<FileStamp> stamp_of(const std::string& path);

/// Whether some process has the file open for writing. False also where the kernel does not tell:
/// for another user's file, and on a network disk.
bool is_open_for_writing(const std::string& path);

}  // namespace edl
