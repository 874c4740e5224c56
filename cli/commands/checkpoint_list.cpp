// `edl checkpoint list`: a line per checkpoint, from the manifests and the files' sizes alone.
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/terminal/formatting.h"
#include "core/base/text.h"
#include "core/checkpoint/catalog.h"
#include "core/mirror/checkpoint_files.h"

namespace edl {
namespace {

struct ListedCheckpoint {
  std::string folder;
  std::optional<int64_t> version;    // The model's count of training steps.
  std::optional<Manifest> manifest;  // Empty when the checkpoint is damaged.
  std::string damage;
  bool is_best = false;  // Whether it had the best evaluation of its run.

  /// The checkpoint's metrics. Empty if the last evaluation was of an earlier model version.
  [[nodiscard]] MetricValues metrics() const {
    const bool evaluated = manifest && manifest->state.evaluated_version == version;
    return evaluated ? manifest->state.metrics : MetricValues{};
  }
};

std::vector<ListedCheckpoint> list_checkpoints(FileSystem& files, const std::string& path) {
  std::vector<ListedCheckpoint> listed;
  std::optional<int64_t> best_version;
  for (const std::string& folder : checkpoint_folders_at(files, path)) {
    // A shared lock, held while `pin_owner` lives, stops a live run from removing the checkpoint.
    const std::unique_ptr<FileSystem> pin_owner = make_disk_file_system();
    pin_checkpoint(*pin_owner, folder);
    if (!files.exists(folder)) continue;  // A live run has just removed it as too old.
    ListedCheckpoint& item = listed.emplace_back(ListedCheckpoint{.folder = folder});
    if (const auto faults = checkpoint_faults(files, folder, VerifyDepth::sizes); !faults.empty()) {
      item.version = version_of_folder(folder);
      item.damage = faults.front();
      continue;
    }
    const Manifest& manifest = item.manifest.emplace(open_checkpoint(files, folder).manifest);
    item.version = manifest.state.version;
    best_version = manifest.state.best_version;
  }
  for (ListedCheckpoint& item : listed) item.is_best = best_version && item.version == best_version;
  return listed;
}

Json listed_json(const ListedCheckpoint& item) {
  Json json = {{"path", item.folder},
               {"model_version", or_null(item.version)},
               {"best", item.is_best},
               {"fault", item.manifest ? Json() : Json(item.damage)}};
  if (item.manifest) {
    json.update({{"records_trained", item.manifest->state.records_trained},
                 {"bytes", item.manifest->bytes()},
                 {"weights_digest", item.manifest->weights_digest},
                 {"metrics", metrics_json(item.metrics())}});
  }
  return json;
}

std::vector<std::string> listed_row(const ListedCheckpoint& item) {
  const std::string version = item.version ? std::to_string(*item.version) : "?";
  const std::string path = printable(short_path(item.folder));
  if (!item.manifest) return {version, "", "", path, item.damage};
  std::string notes = item.is_best ? "best" : "";
  for (const auto& [name, value] : item.metrics()) {
    notes += fmt::format("{}{} {}", notes.empty() ? "" : ", ", printable(name), metric_text(value));
  }
  return {version, with_commas(item.manifest->state.records_trained),
          byte_size(item.manifest->bytes()), path, notes};
}

class ListCommand final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"PATH", &paths_, "Runs or checkpoints.", /*required=*/true}};
  }

  int run(Console& console) override {
    const std::unique_ptr<FileSystem> files = make_checkpoint_file_system();
    Json results = Json::array();
    std::vector<std::vector<std::string>> rows = {{"version", "records", "size", "path", "notes"}};
    for (const std::string& path : paths_) {
      for (const ListedCheckpoint& item : list_checkpoints(*files, path)) {
        results.push_back(listed_json(item));
        rows.push_back(listed_row(item));
      }
    }
    if (console.json()) {
      console.print_json({{"checkpoints", results}});
    } else if (results.empty()) {
      console.say("there are no checkpoints yet");
    } else {
      console.print(aligned(rows));
    }
    return exit_done;
  }

 private:
  std::vector<std::string> paths_;
};

}  // namespace

std::unique_ptr<Command> make_checkpoint_list_command() { return std::make_unique<ListCommand>(); }

}  // namespace edl
