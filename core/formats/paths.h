// Folders and globs, on the disk or in S3. Names that start with a dot are hidden from globs, as in
// a shell.
#pragma once

#include <string>
#include <vector>

namespace edl {

bool is_folder(const std::string& path);
bool is_file_or_s3_object(const std::string& path);  // Not a folder, a pipe or a device.
bool path_exists(const std::string& path);

/// The names in a folder, with `c2` before `c10`. Throws a UserError when it cannot be read.
std::vector<std::string> names_in_folder(const std::string& folder);

/// The files at any depth below `folder`, relative to it. Hidden folders are left out.
std::vector<std::string> files_below(const std::string& folder);

/// The paths that match `pattern`, which may use `*`, `?`, `[...]` and `**`. A name that exists as
/// written is taken literally.
std::vector<std::string> expand_glob(const std::string& pattern);

/// `paths` in their order, without repeats and without those that lie in a folder among them. A
/// glob may match a folder together with its files or with a link to it, and each file must still
/// be read only once.
std::vector<std::string> outermost_paths(std::vector<std::string> paths);

}  // namespace edl
