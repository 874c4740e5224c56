#pragma once

#include <memory>

#include "core/base/logger.h"

namespace edl {

/// Makes the logger of a master, server or worker process. It writes to stderr, which the launcher
/// has redirected to the process's log file. Each line is written at once, so a kill loses none,
/// and starts with `[`, which tells it from the process's other output.
std::unique_ptr<Logger> make_role_logger(bool verbose);

}  // namespace edl
