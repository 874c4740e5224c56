// Hosts, logins and the supervisor may be lost: the weights stay the same, and nothing is left.
#include <algorithm>
#include <csignal>

#include "tests/e2e/ctrl_z.h"
#include "tests/e2e/multi_host_jobs.h"

namespace edl::test {
namespace {

constexpr std::string_view three_hosts = "hosts = ['node1', 'node2', 'node3']\nworkers = 3\n";

bool host_is(SshWorkspace& edl, const std::string& name, const std::string& state) {
  Json status = edl.status();
  return std::ranges::count(status["hosts"], Json{{"name", name}, {"state", state}}) == 1;
}

bool is_deserted(SshWorkspace& edl, const std::string& host) {
  return std::ranges::count(edl.hosts().processes(), host, &TestHosts::Process::host) == 0;
}

}  // namespace

TEST_CASE("a host that is cut off ends its processes, and gets its work back when it returns") {
  SshWorkspace edl;
  edl.write_job(std::string(three_hosts) + "worker_timeout_seconds = 2");
  Running training = edl.start_training();
  edl.await_workers(training, 3);

  edl.hosts().cut_off("node3");
  training.run_until([&] { return host_is(edl, "node3", "down") && is_deserted(edl, "node3"); });
  edl.await_workers(training, 2);
  edl.hosts().reconnect("node3");
  edl.await_workers(training, 3);

  CHECK(host_is(edl, "node3", "up"));
  CHECK(contains(training.err(), "node3 is lost"));
  CHECK(contains(training.err(), "node3 is back"));
  edl.stop_and_compare(training);
}

TEST_CASE("a server whose host is cut off moves to another, and goes on from a checkpoint") {
  SshWorkspace edl;
  edl.write_job(std::string(three_hosts) + "worker_timeout_seconds = 2\nreplicas = 0");
  Running training = edl.start_training("--set checkpoint.every_steps=50");
  edl.await_workers(training, 3);
  training.run_until([&] { return !edl.events("run", "checkpoint").empty(); });
  const std::string lost = edl.hosts_of("server").at(0);

  edl.hosts().cut_off(lost);
  training.run_until([&] { return host_is(edl, lost, "down"); });
  edl.await_workers(training, 2);

  CHECK(edl.hosts_of("server").at(0) != lost);
  CHECK(edl.stop_and_compare(training)["restarts"]["server"] >= 1);
  edl.await_no_processes();
}

TEST_CASE("a job on several hosts has replicas unasked, and loses a whole host but no step") {
  SshWorkspace edl;
  edl.write_job(std::string(three_hosts) + "worker_timeout_seconds = 2\nservers = 2");
  Running training = edl.start_training("--set checkpoint.every_steps=1000000000");
  const auto await_replicas = [&] {
    training.run_until([&] { return edl.status()["unprotected"].empty(); });
  };
  edl.await_workers(training, 3);
  await_replicas();
  REQUIRE(::kill(edl.hosts().process("node1", "role server").pid, SIGKILL) == 0);
  training.run_until(
      [&] { return contains(training.err(), "server 0 on node1 was killed by SIGKILL"); });
  await_replicas();
  const std::string lost = edl.hosts_of("server").at(0);

  edl.hosts().cut_off(lost);
  training.run_until([&] { return host_is(edl, lost, "down"); });
  edl.await_workers(training, 2);
  await_replicas();

  CHECK(std::ranges::count(edl.hosts_of("replica"), lost) == 0);
  CHECK(edl.stop_and_compare(training)["steps_replayed"] == 0);
  CHECK(edl.events("run", "start").size() == 1);
  edl.await_no_processes();
}

TEST_CASE("a killed ssh client and a killed worker are named, and both are replaced") {
  SshWorkspace edl;
  edl.write_job(three_hosts);
  Running training = edl.start_training();
  edl.await_workers(training, 3);

  REQUIRE(::kill(edl.hosts().process("front", "-- node2 ").pid, SIGKILL) == 0);
  training.run_until([&] { return contains(training.err(), "node2 is back"); });
  CHECK(contains(training.err(), "node2 is lost: `ssh` was killed by SIGKILL"));
  edl.await_workers(training, 3);

  REQUIRE(::kill(edl.hosts().process("node3", "role worker").pid, SIGKILL) == 0);
  training.run_until(
      [&] { return contains(training.err(), "worker 2 on node3 was killed by SIGKILL"); });
  edl.await_workers(training, 3);

  CHECK(edl.stop_and_compare(training)["restarts"]["worker"] >= 2);
  edl.await_no_processes();
}

TEST_CASE("no process is left on any host after Ctrl-C, or after SIGKILL of the supervisor") {
  SshWorkspace edl;
  // The timeout is so long that only the end of its login can end an agent.
  edl.write_job(std::string(three_hosts) + "worker_timeout_seconds = 100000");
  for (const int signal : {SIGKILL, SIGINT}) {
    Running training = edl.start_training("--resume");
    edl.await_workers(training, 3);
    training.signal(signal);
    const Finished finished = training.wait();
    CHECK_MESSAGE(finished.status == 128 + signal, finished.err);
    edl.await_no_processes();
    if (signal == SIGINT) edl.check_local_digest(finished.json());
  }
}

TEST_CASE("Ctrl-Z suspends the processes on every host, and after fg none counts as lost") {
  SshWorkspace edl;
  edl.write_job(three_hosts);
  Running training = start_as_shell_job(edl, "train job.toml --run-dir run --json");
  edl.await_workers(training, 3);
  training.run_until([&] { return edl.status()["unprotected"].empty(); });
  std::vector<pid_t> roles;
  for (const TestHosts::Process& process : edl.hosts().processes()) {
    if (contains(process.arguments, " role ") && !contains(process.arguments, " role agent")) {
      roles.push_back(process.pid);
    }
  }
  REQUIRE(roles.size() == 6);

  ctrl_z_and_fg(training, roles);

  edl.await_workers(training, 3);
  CHECK_MESSAGE(!contains(training.err(), "lost"), training.err());
  CHECK(edl.events("run", "fault").empty());
  edl.stop_and_compare(training);
}

TEST_CASE("a firewall between the workers and their server ends the job, whenever it goes up") {
  for (const bool from_the_start : {true, false}) {
    SshWorkspace edl;
    edl.write_job(
        "hosts = [{ host = 'node1', workers = 0, servers = 1 }, 'node2', 'node3']\n"
        "worker_timeout_seconds = 1\nmax_restarts = 1");
    const auto raise_firewall = [&] {
      edl.hosts().run_on("node1",
                         "nft 'table inet wall { chain in { type filter hook input priority 0; "
                         "ip saddr { 192.0.2.2, 192.0.2.3 } drop; }; }'");
    };
    if (from_the_start) raise_firewall();
    // A replica that was filled before the firewall went up could take the server's place.
    Running training = edl.start_training(from_the_start ? "" : "--set cluster.replicas=0");
    if (!from_the_start) {
      edl.await_workers(training, 2);
      raise_firewall();
    }

    const Finished finished = training.wait();
    CHECK_MESSAGE(finished.status == 1, finished.err);
    CHECK(contains(edl.read("run/logs/worker-0.log") + edl.read("run/logs/worker-1.log"),
                   "server 0 does not answer; a firewall"));
  }
}

TEST_CASE("a job whose every host stays lost ends, and says why") {
  SshWorkspace edl;
  edl.write_job("hosts = ['node1']\nworkers = 1\nmax_restarts = 2");
  Running training = edl.start_training();
  edl.await_workers(training, 1);

  edl.hosts().folder().write("known_hosts", "");
  REQUIRE(::kill(edl.hosts().process("front", "-- node1 ").pid, SIGKILL) == 0);

  const Finished finished = training.wait();
  CHECK(finished.status == 1);
  CHECK_MESSAGE(contains(finished.json()["error"]["message"].get<std::string>(), "node1"),
                finished.err);
  edl.await_no_processes();
}

}  // namespace edl::test
