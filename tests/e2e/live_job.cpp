#include "tests/e2e/live_job.h"

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>

#include <fmt/core.h>

namespace edl::test {
namespace {

const Json* process_in(const Json& status, const std::string& role, int index) {
  for (const Json& process : status["processes"]) {
    if (process["role"] == role && process["index"] == index) return &process;
  }
  return nullptr;
}

}  // namespace

const std::string small_job = R"(
model.def = "linear"
data.train = "synthetic:157"
train.minibatch_size = 8
optimizer.name = "adam"
optimizer.schedule = { name = "steps", step_size = 4, gamma = 0.99 }
)";

FaultInjectionWorkspace::FaultInjectionWorkspace(const std::string& settings) {
  const std::filesystem::path tests = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  write("job.toml", settings + fmt::format(R"(
model.zoo = '{}/libplugin_hazards.so'
data.transform = "hazards"
cluster.workers = 2
cluster.threads = 1
cluster.worker_timeout_seconds = 600
)",
                                           tests.string()));
  request("dawdle");
}

void FaultInjectionWorkspace::stop_slowing_workers() const {
  std::filesystem::remove(path("hazards/dawdle"));
}

Json FaultInjectionWorkspace::undisturbed(int64_t version, const std::string& options) {
  stop_slowing_workers();
  return result(
      fmt::format("train job.toml {} --set train.max_steps={} {}", without_end, version, options));
}

LiveJob::LiveJob(Workspace& edl, std::string run, const std::string& options)
    : edl_(edl),
      run_(std::move(run)),
      command_(edl.start("train job.toml --json --run-dir " + run_ + without_end + options)) {
  train_on(2);
}

Json LiveJob::status_when(const std::function<bool(const Json&)>& condition) {
  Json status;
  command_.run_until([&] {
    status = edl_.run("status --json " + run_).json();
    return status["state"] == "running" && condition(status);
  });
  return status;
}

Json LiveJob::status() {
  return status_when([](const Json&) { return true; });
}

void LiveJob::train_on(int64_t steps) {
  const int64_t goal = status()["model_version"].get<int64_t>() + steps;
  status_when([&](const Json& status) { return status["model_version"] >= goal; });
}

pid_t LiveJob::pid_of(const std::string& role, int index) {
  const Json status =
      status_when([&](const Json& now) { return process_in(now, role, index) != nullptr; });
  return process_in(status, role, index)->at("pid");
}

std::vector<pid_t> LiveJob::pids() {
  const Json now = status();
  std::vector<pid_t> pids;
  for (const Json& process : now["processes"]) pids.push_back(process["pid"]);
  return pids;
}

void LiveJob::kill(const std::string& role, int index) {
  const pid_t victim = pid_of(role, index);
  const Json before = status();
  const std::string counted_as = role == "replica" ? "server" : role;
  REQUIRE(::kill(victim, SIGKILL) == 0);
  status_when([&](const Json& now) {
    return now["restarts"][counted_as] > before["restarts"][counted_as] &&
           process_in(now, role, index) != nullptr &&
           now["model_version"] > before["model_version"];
  });
  train_on(1);
}

void LiveJob::scale(const std::string& options) {
  edl_.result("scale " + run_ + " " + options);
  train_on(2);
}

Json LiveJob::stop() {
  CHECK(edl_.result("stop " + run_)["state"] == "stopped");
  const Finished stopped = command_.wait();
  REQUIRE_MESSAGE(stopped.status == 0, stopped.err);
  return stopped.json();
}

bool is_gone(pid_t pid) {
  const std::string status = proc_text(fmt::format("{}/status", pid));
  return status.empty() || (contains(status, "State:\tZ") && contains(status, "Threads:\t1\n"));
}

std::string proc_text(const std::string& name) {
  std::ostringstream text;
  text << std::ifstream("/proc/" + name).rdbuf();
  return text.str();
}

std::vector<std::string> open_files(pid_t pid) {
  std::vector<std::string> targets;
  for (const auto& file : std::filesystem::directory_iterator(fmt::format("/proc/{}/fd", pid))) {
    std::error_code closed_meanwhile;
    targets.push_back(std::filesystem::read_symlink(file, closed_meanwhile));
  }
  return targets;
}

}  // namespace edl::test
