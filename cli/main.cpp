#include <string>
#include <string_view>
#include <vector>

#include "cli/commands/commands.h"
#include "cli/terminal/run_program.h"
#include "core/s3/s3.h"
#include "transport/launch/cluster.h"

int main(int argc, char** argv) {
  // `edl role KIND` runs one of a job's processes, such as a worker, and never returns. A job
  // starts many of them, so they skip the command line parser.
  if (argc > 1 && std::string_view(argv[1]) == "role") edl::run_role(argc > 2 ? argv[2] : "");
  const int status =
      edl::run_program(edl::command_table(), std::vector<std::string>(argv + 1, argv + argc));
  edl::close_s3();
  return status;
}
