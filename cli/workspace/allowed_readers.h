#pragma once

#include <optional>
#include <set>
#include <string>

#include <sys/types.h>

namespace edl {

/// Who besides this user may read every file of a set: everyone, one group, or nobody.
class AllowedReaders {
 public:
  /// Removes the readers who cannot read `file`, or cannot enter a folder on the way to it. A
  /// missing file removes nobody.
  void narrow_to(const std::string& file);

  [[nodiscard]] bool is_everyone() const { return everyone_; }

  /// The permission bits that would open the existing `path` to anyone but these readers.
  [[nodiscard]] mode_t bits_denied_on(const std::string& path) const;

  /// Denies access to `folder` to all but these readers. Also sets the umask, so that files which
  /// this process and its children create stay as private when they are copied out of the folder.
  void confine(const std::string& folder) const;

 private:
  void narrow_by_mode(const std::string& path);

  bool everyone_ = true;
  std::optional<gid_t> group_;  // Matters only when not everyone may read.
  std::set<std::string> folders_seen_;
};

mode_t current_umask();

}  // namespace edl
