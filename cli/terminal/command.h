// The interface of a CLI command. To add a command, write a file in cli/commands and a row in
// `command_table`.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "cli/terminal/console.h"

namespace edl {

enum ExitStatus : uint8_t {
  exit_done = 0,
  exit_failed = 1,
  exit_user_error = 2,
  exit_not_met = 3,      // A condition given with `--require` does not hold.
  exit_signalled = 128,  // Plus the signal's number.
};

struct Argument {
  /// Where the parsed value goes. A `bool` is a flag. A list is a repeatable option, or all the
  /// remaining positional arguments.
  using Field =
      std::variant<bool*, std::string*, std::optional<int64_t>*, std::vector<std::string>*>;

  std::string name;  // Positional: `JOB`. Flag: `--best`. Option: `--output FILE`.
  Field field;
  std::string help;
  bool required = false;
  std::vector<std::string> choices;  // What shell completion offers instead of file names.
};

class Command {
 public:
  virtual ~Command() = default;

  /// The command's arguments, whose `field`s the parser fills before `run`. The parser adds --json,
  /// --quiet and --verbose itself.
  [[nodiscard]] virtual std::vector<Argument> arguments() = 0;

  /// Returns the exit status. The caller reports a thrown UserError or IoError, also under --json.
  virtual int run(Console& console) = 0;
};

struct CommandRow {
  /// A subcommand such as `checkpoint list` follows the row of its group, `checkpoint`.
  std::string_view name;
  std::string_view summary;
  std::string_view example;
  std::unique_ptr<Command> (*make)() = nullptr;  // Null for a group.
};

}  // namespace edl
