// `edl stop`: asks a live training run to stop, and waits until it has.
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/workspace/live_run.h"
#include "cli/workspace/run_folder.h"
#include "core/base/text.h"

namespace edl {
namespace {

class StopCommand final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"RUN", &path_, "A live run's folder.", /*required=*/true}};
  }

  int run(Console& console) override {
    const LiveRun run(path_);
    wire::Control control;
    control.set_stop(true);
    // Wait until the run ends. If its supervisor process reports any state but "stopping", the run
    // has ended too: that supervisor belongs to a later `edl train` in the same folder.
    const Json ended = run.to_json(run.send_and_wait(
        control, [](const wire::RunStatus& status) { return status.state() != "stopping"; }));
    const std::string state = ended["state"];
    console.say(
        fmt::format("{} at version {}", printable(state), with_commas(ended["model_version"])));
    if (state != "finished") console.say("to go on: " + resume_command(run.path()));
    if (console.json()) console.print_json(ended);
    return state == "failed" || state == "interrupted" ? exit_failed : exit_done;
  }

 private:
  std::string path_;
};

}  // namespace

std::unique_ptr<Command> make_stop_command() { return std::make_unique<StopCommand>(); }

}  // namespace edl
