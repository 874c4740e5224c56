// `edl report`: writes an HTML page about one training run, or several to compare.
#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/report/page.h"
#include "cli/terminal/formatting.h"
#include "cli/workspace/run_folder.h"
#include "cli/workspace/staged_output.h"
#include "core/base/text.h"

namespace edl {
namespace {

class ReportCommand final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"RUN", &paths_, "A run, or several to compare.", /*required=*/true},
            {"--output FILE", &output_,
             "The page. Else it goes to a pipe on stdout, or to report.html in the first run."}};
  }

  int run(Console& console) override {
    std::vector<RecordedRun> runs;
    for (std::string& path : paths_) {
      path = existing_run(path);  // A job's folder stands for its latest run.
      const RecordedRun& run = runs.emplace_back(read_recorded_run(path));
      if (run.unreadable_lines == 0) continue;
      console.warn(Diagnostic{.message = fmt::format("left out {} of {}/metrics.jsonl",
                                                     counted(run.unreadable_lines, "damaged line"),
                                                     printable(run.name))});
    }
    const std::string page = report_page(runs);
    if (output_.empty() && !console.json() && ::isatty(STDOUT_FILENO) == 0) {
      console.print(page);
      return exit_done;
    }

    if (output_.empty()) output_ = short_path(paths_[0] + "/report.html");
    OutputGuard guard;  // Keeps the page from replacing the runs' own files.
    for (const std::string& path : paths_) guard.protect_source_run(path);
    write_whole_output(output_, guard, page, console);
    console.say("wrote " + printable(output_));
    if (console.json()) console.print_json({{"output", output_}, {"runs", paths_}});
    return exit_done;
  }

 private:
  std::vector<std::string> paths_;
  std::string output_;
};

}  // namespace

std::unique_ptr<Command> make_report_command() { return std::make_unique<ReportCommand>(); }

}  // namespace edl
