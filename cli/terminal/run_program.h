#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/terminal/command.h"

namespace edl {

/// Runs the command that `words` name, reports whatever it throws, and returns the exit status.
int run_program(std::span<const CommandRow> table, const std::vector<std::string>& words);

}  // namespace edl
