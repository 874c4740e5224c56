// `edl kubernetes`: prints the manifests that run a job's supervisor, the process that starts and
// watches the job's other processes, in a pod. A `table` here is the job file's parsed TOML.
#include <algorithm>
#include <map>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/workspace/job_file.h"
#include "core/base/file_system.h"
#include "core/base/text.h"
#include "core/job/job.h"
#include "transport/kubernetes/pods.h"
#include "transport/kubernetes/supervisor_job.h"
#include "transport/kubernetes/yaml.h"
#include "transport/launch/kubectl.h"

namespace edl {
namespace {

/// The text of each file to mount in the pod, by its path below `kubernetes::job_folder`.
using JobFiles = std::map<std::string, std::string>;

/// Makes the paths in the job as the user wrote it absolute, since the job file moves to another
/// folder. `resolved` is the same job with absolute paths and all defaults. Only paths are copied,
/// so that automatic model selection can still choose the settings that the user left unset.
void make_paths_absolute(config::Node& written, const config::Node& resolved) {
  using Kind = config::Node::Kind;
  // A single path that was written as a string may have been read as a list of one.
  const config::Node& single = resolved.children.size() == 1 ? resolved.children[0] : resolved;
  if (written.kind == Kind::string && single.text.starts_with('/')) written.text = single.text;
  for (size_t i = 0; i < written.children.size(); ++i) {
    config::Node& child = written.children[i];
    if (written.kind == Kind::array && i < resolved.children.size()) {
      make_paths_absolute(child, resolved.children[i]);
    } else if (const config::Node* other = resolved.find(child.name)) {
      make_paths_absolute(child, *other);
    }
  }
}

/// The TOML model files at `zoo`, the file or folder of the user's own models. Returns none if
/// `zoo` is not on this machine, or holds a compiled plug-in.
JobFiles model_files_of_zoo(const std::string& zoo) {
  const std::unique_ptr<FileSystem> disk = make_disk_file_system();
  if (zoo.empty() || !disk->exists(zoo)) return {};
  const bool is_folder = disk->is_folder(zoo);
  JobFiles models;
  for (const std::string& name :
       is_folder ? disk->list(zoo) : std::vector{zoo.substr(zoo.rfind('/') + 1)}) {
    if (name.ends_with(".so")) return {};
    if (!name.ends_with(".toml") || name.starts_with('.')) continue;
    models["zoo/" + name] = disk->read_text(is_folder ? fmt::format("{}/{}", zoo, name) : zoo);
  }
  return models;
}

JobFiles files_for_pod(config::Node table, const Job& job, const Json& pod_template) {
  const auto path_in_pod = [](std::string_view name) {
    return config::Node::of_string(fmt::format("{}/{}", kubernetes::job_folder, name));
  };
  make_paths_absolute(table, to_node(job));
  JobFiles files = model_files_of_zoo(job.model.zoo);
  if (!files.empty()) section_of(table, "model").set("zoo", path_in_pod("zoo"));

  config::Node& cluster = section_of(table, "cluster");
  for (const char* key : {"hosts", "ssh_options", "bind_address"}) cluster.erase(key);
  config::Node& pods = section_of(cluster, "kubernetes");
  for (const char* key : {"context", "namespace"}) pods.erase(key);
  if (!job.cluster.kubernetes.pod_template.empty()) {
    files["pod.json"] = pod_template.dump(2) + '\n';
    pods.set("pod_template", path_in_pod("pod.json"));
  }
  files[kubernetes::job_file] = config::to_toml(table);
  return files;
}

class KubernetesCommand final : public Command {
 public:
  std::vector<Argument> arguments() override {
    std::vector<Argument> arguments = job_arguments_.arguments(/*job_required=*/true);
    arguments.push_back({"--run-dir RUN", &run_dir_,
                         "The run's folder in the pod, on a volume of the pod template."});
    return arguments;
  }

  int run(Console& console) override {
    config::Node table = job_arguments_.load();
    if (config::Node& cluster = section_of(table, "cluster");
        cluster.kind == config::Node::Kind::table) {
      cluster.set("launcher", config::Node::of_string("kubernetes"));
    }
    console.set_job(table);  // Lets diagnostics point to the job file's lines.
    Problems problems;
    const Job job = read_job(table, problems);
    problems.throw_if_errors();
    for (const Diagnostic& warning : problems.warnings) console.warn(warning);
    if (!run_dir_.empty() && !run_dir_.starts_with('/')) {
      throw command_error("`--run-dir` is a folder in the supervisor's pod, and must be absolute",
                          "write the path at which the pod template mounts a volume");
    }

    const Json pod_template = read_pod_template(job.cluster);
    try {
      print(kubernetes::supervisor_objects({.job = job,
                                            .pod_template = pod_template,
                                            .files = files_for_pod(table, job, pod_template),
                                            .run_folder = run_dir_}),
            console);
    } catch (const Json::type_error&) {
      throw command_error("a manifest holds only UTF-8, and a path or a file of the job is not",
                          "rename or convert it");
    }
    return exit_done;
  }

 private:
  static void print(const Json& objects, Console& console) {
    std::string yaml;
    for (const Json& object : objects) yaml += kubernetes::to_yaml(object);
    if (console.json()) {
      console.print_json({{"apiVersion", "v1"}, {"kind", "List"}, {"items", objects}});
    } else {
      console.print(yaml);
    }
  }

  JobArguments job_arguments_;
  std::string run_dir_;
};

}  // namespace

std::unique_ptr<Command> make_kubernetes_command() { return std::make_unique<KubernetesCommand>(); }

}  // namespace edl
