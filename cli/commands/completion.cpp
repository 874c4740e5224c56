// `edl completion SHELL`: prints the shell's tab completion script.
#include "cli/terminal/completion.h"

#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "core/base/text.h"

namespace edl {
namespace {

class CompletionCommand final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"SHELL", &shell_, "bash, zsh or fish.", /*required=*/true, /*choices=*/shells_}};
  }

  int run(Console& console) override {
    if (console.json()) {
      console.print_json({{"shell", shell_}, {"script", script()}});
    } else {
      console.print(script());
    }
    return exit_done;
  }

 private:
  [[nodiscard]] std::string script() const {
    if (shell_ == "bash") return bash_completion(command_table());
    if (shell_ == "zsh") return zsh_completion(command_table());
    if (shell_ == "fish") return fish_completion(command_table());
    throw command_error("unknown shell " + backticked(shell_), suggestion(shell_, shells_));
  }

  std::vector<std::string> shells_ = {"bash", "zsh", "fish"};
  std::string shell_;
};

}  // namespace

std::unique_ptr<Command> make_completion_command() { return std::make_unique<CompletionCommand>(); }

}  // namespace edl
