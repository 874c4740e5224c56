#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cli/terminal/command.h"

namespace edl {

/// A command with its arguments set, or else the text that --help or --version asks for.
struct Invocation {
  std::unique_ptr<Command> command;
  ConsoleOptions console;
  std::string text;
};

/// The flags that every command has.
std::vector<Argument> console_arguments(ConsoleOptions& console);

/// `table` lists the known commands, and `words` are the command line's arguments after the
/// program's name. Throws a UserError.
Invocation parse_command_line(std::span<const CommandRow> table,
                              const std::vector<std::string>& words);

}  // namespace edl
