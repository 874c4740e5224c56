// `edl checkpoint verify`: checks the files of checkpoints for damage.
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/terminal/formatting.h"
#include "core/base/text.h"
#include "core/checkpoint/catalog.h"
#include "core/mirror/checkpoint_files.h"

namespace edl {
namespace {

class VerifyCommand final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {
        {"PATH", &paths_, "Checkpoints, or runs to verify all checkpoints of.", /*required=*/true}};
  }

  int run(Console& console) override {
    const std::unique_ptr<FileSystem> files = make_checkpoint_file_system();
    Json results = Json::array();
    int64_t damaged = 0;
    for (const std::string& folder : named_folders(*files)) {
      // A shared lock, held while `pin_owner` lives, stops a training run that is still going from
      // removing the checkpoint.
      const std::unique_ptr<FileSystem> pin_owner = make_disk_file_system();
      pin_checkpoint(*pin_owner, folder);
      const std::vector<std::string> faults = checkpoint_faults(*files, folder);
      if (!faults.empty() && !files->exists(folder)) continue;  // Training has just removed it.
      if (!faults.empty()) ++damaged;
      results.push_back({{"path", folder}, {"ok", faults.empty()}, {"faults", faults}});
      if (console.json()) continue;
      console.print(
          fmt::format("{}: {}\n", printable(short_path(folder)), faults.empty() ? "ok" : "FAILED"));
      for (const std::string& fault : faults) console.print("  " + fault + "\n");
    }

    Json result = {{"status", damaged == 0 ? "ok" : "failed"}};
    if (damaged > 0) {
      result["error"] = console.report(
          {{.code = "invalid_checkpoint",
            .message = fmt::format("{} of {} did not verify", with_commas(damaged),
                                   counted(std::ssize(results), "checkpoint")),
            .hint = "given a run, every command passes over the newest while they are damaged"}});
    }
    result["checkpoints"] = results;
    if (console.json()) console.print_json(result);
    return damaged == 0 ? exit_done : exit_failed;
  }

 private:
  [[nodiscard]] std::vector<std::string> named_folders(FileSystem& files) const {
    std::vector<std::string> all;
    for (const std::string& path : paths_) {
      const std::vector<std::string> folders = checkpoint_folders_at(files, path);
      if (folders.empty()) throw_holds_no_checkpoint(path);
      all.insert(all.end(), folders.begin(), folders.end());
    }
    return all;
  }

  std::vector<std::string> paths_;
};

}  // namespace

std::unique_ptr<Command> make_checkpoint_verify_command() {
  return std::make_unique<VerifyCommand>();
}

}  // namespace edl
