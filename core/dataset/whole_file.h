// Tells from a data file's bytes whether it is completely written, and whether it has changed.
#pragma once

#include <string>

#include "core/dataset/segment.h"
#include "core/import/file_stamp.h"

namespace edl {

struct FileContent {
  std::string checksum;
  bool ends_in_mid_line = false;  // True for plain text that lacks a final line break.
};

/// Reads the whole file. Throws a UserError if it is unreadable, or if its format shows that it is
/// cut off.
FileContent read_whole_file(const std::string& path);

/// Whether the file at `path` still has the contents that `recorded` describes. `stamp` is its
/// current size and modification time. The file is read, to compare checksums, only if it has the
/// recorded size but not the recorded time.
bool is_unchanged(const SegmentFile& recorded, const std::string& path, const FileStamp& stamp);

/// Whether the file has a name such as `x.tmp`, which programs give to what they are still writing.
/// If `name` is a relative path, its folders count too.
bool has_temporary_name(const std::string& name);

}  // namespace edl
