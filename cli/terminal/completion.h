// Shell completion scripts, generated from the table of commands.
#pragma once

#include <span>
#include <string>

#include "cli/terminal/command.h"

namespace edl {

std::string bash_completion(std::span<const CommandRow> table);
std::string zsh_completion(std::span<const CommandRow> table);
std::string fish_completion(std::span<const CommandRow> table);

}  // namespace edl
