// Keeps two `edl train` commands from using one run folder at once.
#pragma once

#include <string>
#include <string_view>

#include "core/base/descriptor.h"

namespace edl {

inline constexpr std::string_view run_lock_file = ".lock";
/// This file replaces the lock on a file system without locks, such as Lustre without `flock`. It
/// holds its owner's process id and host name. A later command on the same host can thus tell that
/// the file was left by a killed process.
inline constexpr std::string_view run_claim_file = ".claim";

class RunLock {
 public:
  /// `run` is the run's folder. Throws a UserError when the run is in use.
  explicit RunLock(const std::string& run);
  ~RunLock();

 private:
  Descriptor file_;
  std::string claim_;  // The path of the `.claim` file, or empty where locks work.
};

/// Whether an `edl train` holds the run's lock.
bool is_in_use(const std::string& run);

}  // namespace edl
