// Works out who besides this user may read all of a job's input files (everyone, one group or
// nobody), so that the job's outputs can be closed to everyone else.
#include "cli/workspace/allowed_readers.h"

#include <filesystem>

#include <sys/stat.h>
#include <sys/xattr.h>

namespace edl {
namespace {

/// With an access control list, the group's permission bits cover everyone that the list names.
bool has_access_list(const std::string& path) {
  return ::getxattr(path.c_str(), "system.posix_acl_access", nullptr, 0) > 0;
}

}  // namespace

// Removes the readers who cannot read `file`, or cannot enter a folder on the way to it.
void AllowedReaders::narrow_to(const std::string& file) {
  namespace fs = std::filesystem;
  if (!everyone_ && !group_) return;
  std::error_code error;
  const fs::path path =
      fs::is_symlink(file, error) ? fs::canonical(file, error) : fs::absolute(file, error);
  if (error || !fs::exists(path, error)) return;
  narrow_by_mode(path);
  if (!folders_seen_.insert(path.parent_path()).second) return;
  for (fs::path folder = fs::canonical(path.parent_path(), error); folder.has_relative_path();
       folder = folder.parent_path()) {
    narrow_by_mode(folder);
  }
}

void AllowedReaders::narrow_by_mode(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return;
  const bool is_folder = S_ISDIR(status.st_mode);
  const bool group_may_read = (status.st_mode & (is_folder ? S_IXGRP : S_IRGRP)) != 0;
  const bool others_may_read = (status.st_mode & (is_folder ? S_IXOTH : S_IROTH)) != 0;
  if (group_may_read && others_may_read) return;

  const bool group_remains =
      group_may_read && !has_access_list(path) && (everyone_ || group_ == status.st_gid);
  group_ = group_remains ? std::optional(status.st_gid) : std::nullopt;
  everyone_ = false;
}

mode_t AllowedReaders::bits_denied_on(const std::string& path) const {
  if (everyone_) return 0;
  struct stat status{};
  const bool same_group = ::stat(path.c_str(), &status) == 0 && group_ == status.st_gid;
  return same_group && !has_access_list(path) ? S_IRWXO : S_IRWXG | S_IRWXO;
}

void AllowedReaders::confine(const std::string& folder) const {
  const mode_t denied = bits_denied_on(folder);
  struct stat status{};
  // The umask is not enough, since parameter servers on other hosts write with their own.
  if (::stat(folder.c_str(), &status) == 0 && (status.st_mode & denied) != 0) {
    ::chmod(folder.c_str(), status.st_mode & ALLPERMS & ~denied);
  }
  ::umask(current_umask() | denied);
}

mode_t current_umask() {
  const mode_t mask = ::umask(S_IRWXG | S_IRWXO);
  ::umask(mask);
  return mask;
}

}  // namespace edl
