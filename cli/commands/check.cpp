// `edl check`: validates a job and its data without training, and prints the job with its defaults
// filled in.
#include <optional>

#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/workspace/data_context.h"
#include "cli/workspace/followed_plan.h"
#include "cli/workspace/job_file.h"
#include "cli/workspace/live_run.h"
#include "cli/workspace/run_mirror.h"
#include "cli/workspace/training_plan.h"
#include "core/base/text.h"
#include "core/job/schedule.h"
#include "core/mirror/checkpoint_files.h"
#include "transport/launch/cluster.h"

namespace edl {
namespace {

std::optional<PreparedData> check_predict_data(const Plan& plan, Console& console) {
  const DataOptions& data = plan.job.data;
  if (data.predict.empty()) return std::nullopt;
  return prepare_scoring(data.predict, "data.predict", ReadOptions::Use::predict, data,
                         plan.features, data_context(console, plan.job.seed));
}

Json records_json(const std::optional<PreparedData>& data) {
  return data ? Json(data->records) : Json();
}

Json tasks_json(const Schema& schema) {
  Json tasks = Json::array();
  for (const Target& target : schema.targets) {
    if (target.name.empty()) continue;  // Only [task.NAME] tables give named targets.
    tasks.push_back(
        {{"name", target.name}, {"type", task_name(target.task)}, {"classes", target.classes}});
  }
  return tasks;
}

class CheckCommand final : public Command {
 public:
  std::vector<Argument> arguments() override {
    std::vector<Argument> arguments = job_.job_or_data_arguments();
    arguments.push_back(
        {"--hosts", &checks_hosts_, "Log in to the job's hosts, and check them too."});
    return arguments;
  }

  int run(Console& console) override {
    const std::unique_ptr<FileSystem> files = make_checkpoint_file_system();
    const config::Node table = job_.load();  // The job's parsed TOML.
    // A job with `data.follow` keeps training on data files as they arrive.
    Plan plan = has_data_follow(table)
                    ? plan_followed_run(table, /*start=*/{}, *files, console)
                    : plan_new_run(check_training_job(table, console), *files, console);
    if (const std::string& mirror = plan.job.checkpoint.mirror; !mirror.empty()) {
      // The constructor checks the mirror (the folder or S3 prefix for copies of the checkpoints),
      // and changes nothing. With `resumes`, it checks as `edl train --resume` would.
      const RunMirror checked(mirror, plan.job.name, {.resumes = true});
    }
    if (checks_hosts_) {
      // The constructor checks the hosts, and fits the plan's process counts to their cores.
      const Cluster checked(plan, [&](const Diagnostic& warning) { console.warn(warning); });
    }
    const std::optional<PreparedData> predict = check_predict_data(plan, console);
    const std::string resolved = config::to_toml(to_node(plan.job));

    if (console.json()) {
      const Schema& schema = plan.features.schema();
      console.print_json(
          {{"status", "ok"},
           {"parameters", plan.model.layout().trainable_parameters()},
           {"steps", version_json(last_version_of(plan.job, {.records = plan.train.records}))},
           {"records",
            {{"train", plan.train.records},
             {"validation", records_json(plan.scoring_data)},
             {"predict", records_json(predict)}}},
           {"classes",
            schema.has_named_targets() ? Json::array() : Json(schema.targets.front().classes)},
           {"tasks", tasks_json(schema)},
           {"metrics", plan.metrics.names()},
           {"job", resolved}});
    } else {
      const std::string predict_line = predict ? "predict     " + predict->summary + '\n' : "";
      // The summaries are printed as comments, so that the whole output is a valid job.
      console.print(resolved + '\n' + as_comment(plan.model.summary()) + '\n' +
                    as_comment(plan_summary(plan) + predict_line));
    }
    print_notes(plan, console);  // Points out settings that do less than they seem to.
    return exit_done;
  }

 private:
  JobArguments job_;
  bool checks_hosts_ = false;
};

}  // namespace

std::unique_ptr<Command> make_check_command() { return std::make_unique<CheckCommand>(); }

}  // namespace edl
