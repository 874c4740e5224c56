// `edl init`: inspects data files and writes a starter job for them. A `table` here is the job's
// parsed TOML.
#include <algorithm>
#include <filesystem>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/terminal/formatting.h"
#include "cli/workspace/data_context.h"
#include "cli/workspace/job_file.h"
#include "cli/workspace/staged_output.h"
#include "core/base/text.h"
#include "core/dataset/starter_job.h"
#include "core/formats/paths.h"
#include "core/job/auto_job.h"
#include "core/job/planning.h"

namespace edl {
namespace {

/// `paths` as a TOML value. Paths inside the folder of `job_file` become relative, so that the job
/// and its data can move together.
config::Node paths_from(const std::string& job_file, const std::vector<std::string>& paths) {
  const std::string folder = std::filesystem::weakly_canonical(
                                 (std::filesystem::current_path() / job_file).parent_path()) /
                             "";
  std::vector<config::Node> items;
  for (const std::string& path : paths) {
    const bool inside = !job_file.empty() && path.starts_with(folder);
    items.push_back(config::Node::of_string(inside ? path.substr(folder.size()) : path));
  }
  return items.size() == 1 ? items[0] : config::Node::of_array(std::move(items));
}

class InitCommand final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"DATA", &paths_, "The files, folders or globs to train on.", /*required=*/true},
            {"--label COLUMN", &label_, "The column to predict, by name or by position from 0."},
            {"--output FILE", &output_, "Write the job to this new file, and not to stdout."},
            {"--set KEY=VALUE", &job_arguments_.settings,
             "Set a key of [data] or [task], or a date's format. May be repeated."}};
  }

  int run(Console& console) override {
    std::error_code missing;
    if (path_exists(output_) || std::filesystem::is_symlink(output_, missing)) {
      throw command_error(backticked(output_) + " exists already",
                          "remove it, or name another file");
    }
    config::Node table = table_from_arguments();
    const DataOptions options = read_options(table);
    // The output must not replace an input, nor be readable by users who cannot read the data.
    OutputGuard guard;
    if (!output_.empty()) {
      guard.protect_job({.data = options});
      guard.protect_source_data(options.train, options);
      guard.protect_source_data(options.validation, options);
      expect_writable(output_, guard);
    }
    // Chooses a model and its settings from the data.
    AutoJob chosen = choose_job(table, /*warm_start=*/nullptr, data_context(console));
    for (const std::string& note : chosen.notes) console.say("note: " + note);
    const CheckedJob checked = check_job(chosen.table, {});
    PrepareContext context = data_context(console);
    context.last_scan = chosen.scan;  // Reuses that pass over the files.
    // Infers the features from the data and from what the model needs, and fits their statistics.
    const TrainingData data =
        prepare_training(checked.job.data, checked.definition.needs(), /*fitted=*/nullptr, context);

    config::Node& data_section = section_of(chosen.table, "data");
    data_section.set("train", paths_from(output_, options.train));
    if (!options.validation.empty())
      data_section.set("validation", paths_from(output_, options.validation));
    if (!options.predict.empty()) data_section.set("predict", paths_from(output_, options.predict));
    const std::string job = starter_job(chosen.table, data);

    if (!output_.empty()) write_whole_output(output_, guard, job, console);
    if (console.json()) {
      console.print_json(
          {{"status", "ok"}, {"output", output_.empty() ? Json() : Json(output_)}, {"job", job}});
    } else if (output_.empty()) {
      console.print(job);
      console.say("save this as job.toml, or pass --output job.toml; then: edl train job.toml");
    } else {
      console.say(fmt::format("wrote {0}; next: edl train {0}", printable(shell_word(output_))));
    }
    return exit_done;
  }

 private:
  [[nodiscard]] config::Node table_from_arguments() const {
    std::vector<config::Node> paths;
    paths.reserve(paths_.size());
    for (const std::string& path : paths_) paths.push_back(path_value(path, "DATA"));
    config::Node table;
    section_of(table, "data").set("train", config::Node::of_array(std::move(paths)));
    if (!label_.empty()) section_of(table, "data").set("label", config::Node::of_string(label_));
    job_arguments_.apply_settings(table);
    return table;
  }

  static DataOptions read_options(const config::Node& table) {
    const auto has_only_format = [](const config::Node& feature) {
      return feature.children.size() == 1 && feature.children[0].name == "format";
    };
    for (const config::Node& section : table.children) {
      if (section.name == "data" || section.name == "task") continue;
      if (section.name == "features" && std::ranges::all_of(section.children, has_only_format)) {
        continue;
      }
      throw command_error(
          fmt::format("`edl init` sets only [data], [task] and `features.NAME.format`, and not {}",
                      backticked(section.name)),
          "edit the job that it writes, or pass --set to `edl train`");
    }
    DataOptions options;
    config::Keys keys;
    declare(keys, options);
    Problems problems;
    keys.read(table, "", problems);
    check(options, problems);
    problems.throw_if_errors();
    if (options.train[0].starts_with("synthetic:")) {
      throw command_error("`edl init` needs files: synthetic records follow from the model",
                          "set `data.train` to \"synthetic:N\" in any job");
    }
    return options;
  }

  std::vector<std::string> paths_;
  std::string label_;
  std::string output_;
  JobArguments job_arguments_;
};

}  // namespace

std::unique_ptr<Command> make_init_command() { return std::make_unique<InitCommand>(); }

}  // namespace edl
