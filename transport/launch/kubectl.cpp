#include "transport/launch/kubectl.h"

#include <chrono>
#include <fstream>
#include <thread>

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/base/file_system.h"
#include "core/base/json_text.h"
#include "core/base/text.h"
#include "transport/kubernetes/pods.h"
#include "transport/kubernetes/supervisor_job.h"
#include "transport/launch/addresses.h"
#include "transport/machine.h"

namespace edl {
namespace {

// This file enforces the time limit itself: given `--request-timeout`, kubectl in a pod would no
// longer use the pod's service account.
constexpr std::chrono::seconds kubectl_time_limit{45};
constexpr std::chrono::milliseconds kubectl_poll_interval{10};
constexpr const char* pod_template_key = "cluster.kubernetes.pod_template";

/// Throws a UserError about the job key `cluster.launcher` if kubectl could not be executed.
void expect_kubectl_started(const Kubectl::Result& result) {
  if (!result.errors.starts_with("cannot run")) return;
  refuse_key("cluster.launcher", result.errors, "install kubectl, and put it on the `PATH`");
}

/// "https://[::1]:6443/path" gives "::1".
std::string host_of_url(std::string url) {
  if (const size_t scheme = url.find("://"); scheme != std::string::npos) url.erase(0, scheme + 3);
  if (url.starts_with('[')) return url.substr(1, url.find(']') - 1);
  return url.substr(0, url.find_first_of(":/"));
}

Json parse_pod_template(const std::string& path) {
  std::string text;
  try {
    text = make_disk_file_system()->read_text(path);
  } catch (const IoError& error) {
    refuse_key(pod_template_key, error.what(), "name a file that holds a Pod, in YAML or JSON");
  }
  if (Json object = parse_object(text); !object.empty()) return object;
  // The text is not JSON, so an empty local patch has kubectl convert it from YAML.
  const Kubectl kubectl(/*options=*/{});
  const std::vector<std::string> convert = {"patch",        "--local",    "--filename=-",
                                            "--type=merge", "--patch={}", "--output=json"};
  Kubectl::Result result = kubectl.run(convert, text);
  if (absl::StrContains(result.errors, "'Kind' is missing")) {
    result = kubectl.run(convert, text + "\napiVersion: v1\nkind: Pod\n");
  }
  expect_kubectl_started(result);
  Json object = parse_object(result.output);
  if (!result.ok || object.empty()) {
    refuse_key(pod_template_key,
               fmt::format("cannot read the pod template `{}`: {}", printable(path),
                           result.ok ? "it is not one object" : result.cause()),
               "write it as the manifest of one Pod");
  }
  return object;
}

/// Removes nulls, since Kubernetes treats a key whose value is null as absent.
void drop_nulls(Json& value) {
  if (!value.is_structured()) return;
  for (auto item = value.begin(); item != value.end();) {
    drop_nulls(*item);
    item = item->is_null() ? value.erase(item) : std::next(item);
  }
}

}  // namespace

std::string Kubectl::Result::cause() const { return printable(last_line(errors)); }

Kubectl::Kubectl(const KubernetesOptions& options)
    : name_space_(options.name_space), words_{"kubectl"} {
  if (!options.context.empty()) words_.push_back("--context=" + options.context);
  if (!options.name_space.empty()) words_.push_back("--namespace=" + options.name_space);
}

CommandLine Kubectl::command(const std::vector<std::string>& arguments) const {
  // A user's `kuberc` could change the commands' defaults, and make `delete` ask first.
  // `words_` is `kubectl` and its common flags, and `variables` are added to the environment.
  CommandLine line{.program = "kubectl", .argv = words_, .variables = {"KUBERC=off"}};
  line.argv.insert(line.argv.end(), arguments.begin(), arguments.end());
  return line;
}

Kubectl::Result Kubectl::run(const std::vector<std::string>& arguments, const std::string& input,
                             const std::stop_token& stop) const {
  try {
    CapturedCommand running(command(arguments), input);
    const auto deadline = std::chrono::steady_clock::now() + kubectl_time_limit;
    while (!running.has_ended()) {
      if (stop.stop_requested() || std::chrono::steady_clock::now() > deadline) {
        return {.errors =
                    fmt::format("kubectl gave no answer in {} s", kubectl_time_limit.count())};
      }
      std::this_thread::sleep_for(kubectl_poll_interval);
    }
    CapturedCommand::Result ended = running.result();
    if (ended.status != 0 && ended.errors.empty())
      ended.errors = "kubectl " + describe_exit_status(ended.status);
    return {.ok = ended.status == 0,
            .output = std::move(ended.output),
            .errors = std::move(ended.errors)};
  } catch (const IoError& error) {
    return {.errors = error.what()};
  }
}

// A value of the context's kubeconfig, by its JSONPath. Empty if there is none.
std::string Kubectl::setting(const std::string& path) const {
  const Result config = run({"config", "view", "--minify", "--output=jsonpath={" + path + "}"});
  expect_kubectl_started(config);
  return config.ok ? config.output : "";
}

std::string Kubectl::name_space() const {
  std::string name = name_space_.empty() ? setting("..context.namespace") : name_space_;
  if (name.empty())
    std::ifstream("/var/run/secrets/kubernetes.io/serviceaccount/namespace") >> name;
  return name.empty() ? "default" : name;
}

void Kubectl::expect_permissions() const {
  const std::string used_namespace = name_space();
  std::string reviews;  // SelfSubjectAccessReviews, which ask whether the user may do something.
  for (const kubernetes::RbacRule& right : kubernetes::supervisor_rights()) {
    if (!right.is_required) continue;
    for (const std::string& verb : right.verbs) {
      reviews += kubernetes::access_review(right, verb, used_namespace)
                     .dump(-1, ' ', false, Json::error_handler_t::replace);
    }
  }
  const Result answers =
      run({"create", "--filename=-", "--validate=false",
           R"(--output=jsonpath={.status.allowed} {.spec.resourceAttributes.verb} )"
           R"({.spec.resourceAttributes.resource}{"\n"})"},
          reviews);
  expect_kubectl_started(answers);
  if (!answers.ok) {
    const std::string message = "kubectl cannot reach the cluster: " + answers.cause();
    // This process may itself be in a pod, from which it supervises the training. Its Kubernetes
    // Job then restarts it after an IoError, but not after a UserError.
    if (!environment_text(kubernetes::supervisor_pod_variable).empty()) throw IoError(message);
    refuse_key("cluster.launcher", message,
               "`kubectl get pods` must work with no question asked, in the job's "
               "`cluster.kubernetes.context` if it has one");
  }
  std::vector<absl::string_view> missing;
  for (absl::string_view line : absl::StrSplit(answers.output, '\n')) {
    if (absl::ConsumePrefix(&line, "false ")) missing.push_back(line);
  }
  if (missing.empty()) return;
  throw UserError({.code = "missing_rights",
                   .message = fmt::format("in the namespace {}, kubectl's user may not {}",
                                          backticked(used_namespace), absl::StrJoin(missing, ", ")),
                   .hint = "have it bound to the Role that `edl kubernetes JOB` prints, or set "
                           "`cluster.kubernetes.namespace`",
                   .key = "cluster.launcher"});
}

// This host's address on its route to the cluster.
std::string Kubectl::own_address() const {
  const std::string url = setting("..cluster.server");
  const std::string api_server =
      url.empty() ? environment_text("KUBERNETES_SERVICE_HOST") : host_of_url(url);
  // A cluster on this machine is reached by loopback, but its pods cannot reach this process that
  // way. The route to 192.0.2.1, an address reserved for documentation, is then the default route.
  for (const std::string& peer : {api_server, std::string("192.0.2.1")}) {
    const std::optional<std::string> address = own_address_towards(peer);
    if (address && !is_loopback(*address)) return *address;
  }
  return "127.0.0.1";
}

Json read_pod_template(const ClusterOptions& cluster) {
  const std::string& path = cluster.kubernetes.pod_template;
  Json pod = path.empty() ? Json::object() : parse_pod_template(path);
  drop_nulls(pod);
  if (pod.value("kind", Json()) == "PodTemplate" && pod["template"].is_object()) {
    pod = Json(pod["template"]);
  }
  for (const auto& [key, value] : pod.items()) {
    if (key == "kind"
            ? value == "Pod"
            : key == "apiVersion" || key == "metadata" || key == "spec" || key == "status") {
      continue;
    }
    refuse_key(pod_template_key,
               fmt::format("the pod template is no Pod, since it has {}",
                           backticked(key == "kind" ? "kind: " + value.dump() : key)),
               "write a Pod's `metadata` and `spec`");
  }
  kubernetes::check_template(pod, cluster);
  return pod;
}

}  // namespace edl
