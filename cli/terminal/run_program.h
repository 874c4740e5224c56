#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/terminal/command.h"

namespace edl {

/// Runs the entry of `commands` that the command-line arguments `words` name, reports whatever it
/// throws, and returns the exit status.
int run_program(std::span<const CommandRow> commands, const std::vector<std::string>& words);

}  // namespace edl
