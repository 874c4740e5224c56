// Keeps two `edl train` commands from using one run at once.
#pragma once

#include <string>
#include <string_view>

#include "core/base/descriptor.h"

namespace edl {

inline constexpr std::string_view run_lock_file = ".lock";
/// Stands in for the lock on a file system that has none, such as Lustre mounted without `flock`.
/// It names its process and host, so that this host can tell when a kill has left it behind.
inline constexpr std::string_view run_claim_file = ".claim";

class RunLock {
 public:
  /// Throws a UserError when the run is in use.
  explicit RunLock(const std::string& run);
  ~RunLock();

 private:
  Descriptor file_;
  std::string claim_;  // Empty where locks work.
};

/// Whether an `edl train` holds the run's lock.
bool is_in_use(const std::string& run);

}  // namespace edl
