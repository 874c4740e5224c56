#include "tests/e2e/multi_host_jobs.h"

#include <algorithm>

#include <fmt/core.h>

namespace edl::test {

Json MultiHostWorkspace::status() {
  const Finished finished = run("status run --json");
  return finished.status == 0 ? finished.json() : Json();
}

std::vector<std::string> MultiHostWorkspace::hosts_of(std::string_view role) {
  std::vector<std::string> hosts;
  Json now = status();
  for (const Json& process : now["processes"]) {
    if (process["role"] == std::string(role)) hosts.push_back(process["host"]);
  }
  std::ranges::sort(hosts);
  return hosts;
}

std::function<bool()> MultiHostWorkspace::advances_by(int64_t steps) {
  return [this, steps, first = std::optional<int64_t>()]() mutable {
    Json now = status();
    if (now["state"] != "running") return false;
    const auto version = now["model_version"].get<int64_t>();
    first = std::min(first.value_or(version), version);
    return version >= *first + steps;
  };
}

void MultiHostWorkspace::check_local_digest(const Json& outcome) {
  REQUIRE(outcome.at("model_version") > 0);
  const Json local = result(
      fmt::format("train job.toml --workers 1 --servers 1 --set cluster.launcher=local "
                  "--set cluster.strategy=parameter_server --set cluster.worker_timeout_seconds=60 "
                  "--set train.max_steps={}",
                  outcome["model_version"].get<int64_t>()));
  CHECK(local["model_version"] == outcome["model_version"]);
  CHECK(local["weights_digest"] == outcome["weights_digest"]);
}

SshWorkspace::SshWorkspace(std::string_view rig)
    : NeedsTestHosts("ssh sshd"), hosts_(rig, path()) {}

void SshWorkspace::write_job(std::string_view cluster, std::string_view job) {
  write("job.toml", fmt::format("{}launcher = 'ssh'\nssh_options = ['-F', '{}']\n{}\n", job,
                                hosts_.folder().path("ssh_config"), cluster));
}

void SshWorkspace::write_on(const std::string& host, const std::string& name,
                            std::string_view content) {
  hosts_.folder().write(fmt::format("{}/work/{}", host, name), content);
}

void SshWorkspace::write_everywhere(const std::string& name, std::string_view content) {
  write(name, content);
  for (const char* host : {"node1", "node2", "node3"}) write_on(host, name, content);
}

std::string SshWorkspace::path_on(const std::string& host, const std::string& name) {
  return hosts_.folder().path(fmt::format("{}/work/{}", host, name));
}

Running SshWorkspace::start_training(const std::string& options) {
  return start("train job.toml --run-dir run --json " + options);
}

void SshWorkspace::await_workers(Running& training, size_t workers) {
  training.run_until([&] { return hosts_of("worker").size() == workers; });
  training.run_until(advances_by(10));
}

Json SshWorkspace::stop_and_compare(Running& training) {
  result("stop run");
  const Finished finished = training.wait();
  INFO(finished.err);
  Json outcome = finished.json();
  REQUIRE(outcome["status"] == "stopped");
  check_local_digest(outcome);
  return outcome;
}

void SshWorkspace::await_no_processes() const {
  wait_until([this] { return hosts_.processes().empty(); });
}

}  // namespace edl::test
