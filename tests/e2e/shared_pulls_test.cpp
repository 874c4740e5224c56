// The workers of one host pull the dense weights once between them.
#include <csignal>
#include <fstream>
#include <sstream>

#include <fmt/core.h>

#include "tests/e2e/multi_host_jobs.h"

namespace edl::test {
namespace {

/// Its dense weights outweigh all else that a step sends. Its last table is [cluster].
constexpr std::string_view wide_deepfm_job = R"([model]
def = "deepfm"
params = "hidden=[2048];embedding_dim=4"

[data]
train = "synthetic:20000"

[train]
minibatch_size = 4
grads_to_wait = 3
epochs = 100000

[cluster]
threads = 1
replicas = 0
)";
constexpr double wide_deepfm_bytes = 4.0 * 2048 * (13 + (26 * 4) + 2);

constexpr std::string_view workers_apart_from_servers =
    "hosts = [{host = 'node1', workers = 0, servers = 2}, "
    "{host = 'node2', workers = 3, servers = 0}]\nworkers = 3\nservers = 2\n";

double bytes_received_by_node2(SshWorkspace& edl) {
  const std::string pid = lines_of(edl.hosts().folder().read("node2.pid")).at(0);
  std::ifstream counters(fmt::format("/proc/{}/net/dev", pid));
  double bytes = 0;
  for (std::string line; std::getline(counters, line);) {
    const size_t name = line.find("eth0:");
    if (name != std::string::npos) std::istringstream(line.substr(name + 5)) >> bytes;
  }
  return bytes;
}

/// How many times the dense weights reach the workers' host in a step, over the next 200 steps.
double copies_in_a_step(SshWorkspace& edl, Running& training) {
  const auto version = [&] { return edl.status().at("model_version").get<double>(); };
  const double first_version = version();
  const double first_bytes = bytes_received_by_node2(edl);
  training.run_until(edl.advances_by(200));
  const double steps = version() - first_version;
  return (bytes_received_by_node2(edl) - first_bytes) / steps / wide_deepfm_bytes;
}

TEST_CASE("the weights cross once to a host of three workers, and thrice without shared memory") {
  SshWorkspace edl;
  edl.write_job(workers_apart_from_servers, wide_deepfm_job);
  for (const bool shares : {true, false}) {
    const double before = bytes_received_by_node2(edl);
    const Json outcome = edl.result(fmt::format(
        "train job.toml --set train.max_steps=100 --set cluster.shared_memory={}", shares));
    const double copies = (bytes_received_by_node2(edl) - before) / 100 / wide_deepfm_bytes;
    CHECK(copies > (shares ? 1 : 3));
    if (shares) CHECK(copies < 1.5);
    edl.check_local_digest(outcome);
  }
}

TEST_CASE("workers that share their pulls train the same bits through kills and freezes") {
  SshWorkspace edl;
  edl.write_job(std::string(workers_apart_from_servers) + "worker_timeout_seconds = 60",
                wide_deepfm_job);
  Running training = edl.start_training();
  edl.await_workers(training, 3);
  const auto strike = [&](int index, int signal) {
    const pid_t pid = edl.hosts().process("node2", fmt::format("role worker {} ", index)).pid;
    REQUIRE(::kill(pid, signal) == 0);
    training.run_until(edl.advances_by(20));
    return pid;
  };
  ::kill(strike(0, SIGSTOP), SIGCONT);  // It may have been replaced by then.
  strike(1, SIGKILL);
  ::kill(strike(2, SIGSTOP), SIGKILL);
  edl.await_workers(training, 3);
  training.run_until([&] { return copies_in_a_step(edl, training) < 1.5; });
  CHECK(edl.stop_and_compare(training)["restarts"]["server"] == 0);
}

}  // namespace
}  // namespace edl::test
