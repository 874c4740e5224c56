#include <string>
#include <string_view>
#include <vector>

#include "cli/commands/commands.h"
#include "cli/terminal/run_program.h"
#include "transport/launch/arithmetic_variables.h"
#include "transport/launch/cluster.h"

namespace {

[[gnu::used, gnu::section(".preinit_array")]] const auto before_all_libraries =
    &edl::restart_without_arithmetic_variables;

}  // namespace

int main(int argc, char** argv) {
  // A cluster starts many role processes, so they skip the command line parser.
  if (argc > 1 && std::string_view(argv[1]) == "role") edl::run_role(argc > 2 ? argv[2] : "");
  return edl::run_program(edl::command_table(), std::vector<std::string>(argv + 1, argv + argc));
}
