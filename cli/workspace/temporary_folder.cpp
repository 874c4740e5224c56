#include "cli/workspace/temporary_folder.h"

#include <cstdlib>
#include <filesystem>

#include "core/base/error.h"
#include "transport/machine.h"

namespace edl {

TemporaryFolder::TemporaryFolder() {
  const std::string chosen = environment_text("TMPDIR");
  const std::string parent = chosen.empty() ? "/tmp" : chosen;
  path_ = std::filesystem::absolute(parent) / "edl-logs-XXXXXX";
  if (::mkdtemp(path_.data()) == nullptr) throw_errno("cannot make a temporary folder in", parent);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  if (!kept_) std::filesystem::remove_all(path_, ignored);
}

}  // namespace edl
