#pragma once

#include <memory>

#include "core/base/logger.h"

namespace edl {

/// Writes to stderr, which the launcher has pointed at the process's log. Each line starts with `[`
/// and is written at once, so a kill loses none.
std::unique_ptr<Logger> make_role_logger(bool verbose);

}  // namespace edl
