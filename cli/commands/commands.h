// cli/commands: one file for each command of `edl`. A command reads its arguments, calls the
// code that does the work and prints the result. This folder may include every other source folder.
#pragma once

#include <memory>
#include <span>

#include "cli/terminal/command.h"

namespace edl {

/// Every command, in the order of `edl --help`.
std::span<const CommandRow> command_table();

std::unique_ptr<Command> make_train_command();
std::unique_ptr<Command> make_evaluate_command();
std::unique_ptr<Command> make_predict_command();
std::unique_ptr<Command> make_serve_command();
std::unique_ptr<Command> make_check_command();
std::unique_ptr<Command> make_checkpoint_inspect_command();
std::unique_ptr<Command> make_checkpoint_list_command();
std::unique_ptr<Command> make_checkpoint_verify_command();
std::unique_ptr<Command> make_checkpoint_diff_command();
std::unique_ptr<Command> make_export_command();
std::unique_ptr<Command> make_status_command();
std::unique_ptr<Command> make_scale_command();
std::unique_ptr<Command> make_stop_command();
std::unique_ptr<Command> make_kubernetes_command();
std::unique_ptr<Command> make_init_command();
std::unique_ptr<Command> make_models_command();
std::unique_ptr<Command> make_report_command();
std::unique_ptr<Command> make_completion_command();

}  // namespace edl
