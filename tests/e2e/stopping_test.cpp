// However a job is ended, it leaves nothing running, and can be resumed.
#include <algorithm>
#include <csignal>

#include <fmt/core.h>

#include "tests/e2e/live_job.h"

namespace edl::test {
namespace {

/// Resumes `run` for more than an epoch, and returns the version at which it began.
int64_t check_resume(FaultInjectionWorkspace& edl, int64_t from_at_most) {
  const int64_t end = from_at_most + 13;
  const Json undisturbed = edl.undisturbed(end);
  const Json resumed = edl.result(
      fmt::format("train run/job.toml --run-dir run --resume --set train.max_steps={}", end));
  CHECK(resumed["weights_digest"] == undisturbed["weights_digest"]);
  CHECK(resumed["records_trained"] == undisturbed["records_trained"]);
  return resumed["start_version"];
}

int64_t newest_checkpoint_of(Workspace& edl) {
  return edl.result("checkpoint inspect run")["model_version"];
}

/// The numbers by which the tables of /proc/net know the sockets of those processes.
std::vector<std::string> socket_inodes(const std::vector<pid_t>& pids) {
  std::vector<std::string> inodes;
  for (const pid_t pid : pids) {
    for (const std::string& target : open_files(pid)) {
      constexpr std::string_view prefix = "socket:[";
      if (target.starts_with(prefix)) {
        inodes.push_back(std::to_string(std::stoull(target.substr(prefix.size()))));
      }
    }
  }
  return inodes;
}

/// The lines of /proc/net/unix for those sockets.
std::vector<std::string> unix_sockets_among(const std::vector<std::string>& inodes) {
  std::vector<std::string> lines = lines_of(proc_text("net/unix"));
  std::erase_if(lines, [&](const std::string& line) {
    return std::ranges::none_of(
        inodes, [&](const std::string& inode) { return contains(line + " ", " " + inode + " "); });
  });
  return lines;
}

}  // namespace

TEST_CASE("SIGINT, SIGTERM, SIGHUP and edl stop save, say how to go on, and lose no step") {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, 0}) {
    CAPTURE(signal);
    FaultInjectionWorkspace edl(small_job);
    LiveJob job(edl, "run", "--servers 2");
    job.train_on(10);
    const std::vector<pid_t> pids = job.pids();
    if (signal == 0) {
      CHECK(contains(edl.run("stop run").err, "edl train run/job.toml --run-dir run --resume"));
    } else {
      job.command().signal(signal);
    }
    const Finished stopped = job.command().wait();

    CHECK(stopped.status == (signal == 0 ? 0 : 128 + signal));
    CHECK(stopped.json()["status"] == "stopped");
    CHECK(contains(stopped.err, "edl train run/job.toml --run-dir run --resume"));
    CHECK(std::ranges::all_of(pids, is_gone));
    const int64_t version = stopped.json()["model_version"];
    CHECK(check_resume(edl, version) == version);
  }
}

TEST_CASE("under nohup, training goes on after a SIGHUP") {
  FaultInjectionWorkspace edl(small_job);
  Running train = edl.start_program(
      "nohup", fmt::format("'{}' train job.toml --run-dir run {}", program_path(), without_end));
  train.run_until([&] { return !edl.events("run", "epoch").empty(); });
  train.signal(SIGHUP);
  const size_t epochs = edl.events("run", "epoch").size();
  train.run_until([&] { return edl.events("run", "epoch").size() > epochs + 10; });

  edl.result("stop run");
  CHECK(train.wait().status == 0);
}

TEST_CASE("SIGTERM replaces a lone process, but loses no step when all processes get it at once") {
  FaultInjectionWorkspace edl(small_job);
  LiveJob job(edl, "run");
  const pid_t worker = job.pid_of("worker", 0);
  REQUIRE(::kill(worker, SIGTERM) == 0);
  job.status_when([](const Json& now) { return now["restarts"]["worker"] == 1; });
  CHECK(contains(job.command().err(), "worker 0 was killed by SIGTERM"));

  const std::vector<pid_t> pids = job.pids();
  job.command().signal(SIGTERM);
  for (const pid_t pid : pids) ::kill(pid, SIGTERM);
  const Finished stopped = job.command().wait();

  CHECK(stopped.status == 143);
  CHECK(stopped.json()["restarts"] == Json{{"worker", 1}, {"server", 0}, {"master", 0}});
  CHECK(stopped.json()["model_version"] == newest_checkpoint_of(edl));
}

TEST_CASE("a second Ctrl-C does not wait for a checkpoint") {
  FaultInjectionWorkspace edl(small_job);
  LiveJob job(edl, "run");
  const std::vector<pid_t> pids = job.pids();
  REQUIRE(::kill(job.pid_of("server", 0), SIGSTOP) == 0);

  job.command().signal(SIGINT);
  job.command().run_until([&] { return edl.result("status run")["state"] == "stopping"; });
  // A SIGINT right after the first counts as a duplicate, so keep sending it.
  wait_until([&] { return job.command().has_ended() || ::kill(job.command().pid(), SIGINT) != 0; });
  const Finished stopped = job.command().wait();

  CHECK(stopped.status == 130);
  CHECK_FALSE(contains(stopped.err, "stopped answering"));
  CHECK(std::ranges::all_of(pids, is_gone));
}

TEST_CASE("after the supervisor's SIGKILL even a frozen process goes, and --resume continues") {
  FaultInjectionWorkspace edl(small_job);
  LiveJob job(edl, "run", "--servers 2 --set checkpoint.every_steps=3");
  job.train_on(10);
  const std::vector<pid_t> pids = job.pids();
  REQUIRE(::kill(job.pid_of("worker", 1), SIGSTOP) == 0);
  const std::vector<std::string> sockets = socket_inodes(pids);
  REQUIRE_FALSE(unix_sockets_among(sockets).empty());

  job.command().signal(SIGKILL);
  job.command().wait();
  wait_until([&] { return std::ranges::all_of(pids, is_gone); });
  wait_until([&] { return unix_sockets_among(sockets).empty(); });

  const int64_t saved = newest_checkpoint_of(edl);
  const Json status = edl.result("status run");
  CHECK(status["state"] == "interrupted");
  CHECK(status["model_version"] == saved);
  CHECK(status["processes"].empty());
  CHECK(check_resume(edl, saved) == saved);
}

TEST_CASE("a local job opens no TCP port, and no socket or memory that could outlive it") {
  FaultInjectionWorkspace edl(small_job);
  LiveJob job(edl, "run", "--servers 2");
  std::vector<pid_t> pids = job.pids();
  pids.push_back(job.command().pid());

  const std::vector<std::string> sockets = socket_inodes(pids);
  const std::vector<std::string> lines = unix_sockets_among(sockets);
  CHECK(lines.size() >= 4);
  for (const std::string& line : lines) CHECK_MESSAGE(!contains(line, " /"), line);
  const std::string ports = proc_text("net/tcp") + proc_text("net/tcp6");
  for (const std::string& inode : sockets) CHECK_FALSE(contains(ports, " " + inode + " "));

  std::string maps;
  for (const pid_t pid : pids) maps += proc_text(fmt::format("{}/maps", pid));
  CHECK(contains(maps, "/memfd:edl-arena"));
  CHECK_FALSE(contains(maps, " /dev/shm/"));
  CHECK_FALSE(contains(maps, " /SYSV"));
}

}  // namespace edl::test
