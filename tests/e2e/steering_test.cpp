// `edl status` and `edl scale`, and who can reach a run.
#include <algorithm>
#include <filesystem>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/descriptor.h"
#include "tests/e2e/live_job.h"

namespace edl::test {
namespace {

/// A command makes its sockets, and with them an eventfd, when it first contacts the supervisor.
bool has_begun_to_ask(const Running& command) {
  return std::ranges::count(open_files(command.pid()), "anon_inode:[eventfd]") > 0;
}

std::vector<std::string> seats_in(const Json& status) {
  std::vector<std::string> seats;
  for (const Json& process : status["processes"]) {
    seats.push_back(
        fmt::format("{} {}", process["role"].get<std::string>(), process["index"].get<int>()));
  }
  return seats;
}

bool can_become_nobody() { return ::geteuid() == 0 && std::filesystem::exists("/usr/bin/setpriv"); }

}  // namespace

TEST_CASE("status shows the processes, the progress, the tables and the faults so far") {
  FaultInjectionWorkspace edl(
      "model.def = 'deepfm'\ndata.train = 'synthetic:500'\ntrain.minibatch_size = 4");
  LiveJob job(edl, "run", "--servers 2");
  const pid_t victim = job.pid_of("worker", 1);
  job.kill("worker", 1);

  const Json status = job.status_when([](const Json& now) { return now["processes"].size() == 5; });
  CHECK(seats_in(status) ==
        std::vector<std::string>{"master 0", "server 0", "server 1", "worker 0", "worker 1"});
  for (const Json& process : status["processes"]) {
    CHECK(contains(proc_text(fmt::format("{}/cmdline", process["pid"].get<int>())),
                   process["role"].get<std::string>()));
    CHECK(process["host"] != "");
  }
  CHECK(status["records_trained"] > 0);
  CHECK(status["records_per_second"] > 0);
  CHECK(status["tables"].at(0)["rows"] > 0);
  REQUIRE(status["faults"].size() == 1);
  CHECK(status["faults"][0]["pid"] == victim);
  CHECK(contains(edl.run("status run").out, "worker 1 was killed by SIGKILL at version"));

  const Json stopped = job.stop();
  CHECK(edl.result("status run")["model_version"] == stopped["model_version"]);
}

TEST_CASE("scaling workers leaves the other processes alone, and scaling servers replays nothing") {
  FaultInjectionWorkspace edl(small_job);
  LiveJob job(edl, "run", "--workers 1");
  const std::vector<pid_t> first = job.pids();

  const Finished grown = edl.run("scale run --workers 3 --json");
  CHECK(grown.json()["processes"].size() == 5);
  CHECK(contains(grown.err, "1 worker will be spare"));
  const pid_t dismissed = job.pid_of("worker", 2);
  job.scale("--workers 1");
  CHECK(job.pids() == first);
  wait_until([&] { return is_gone(dismissed); });

  CHECK(seats_in(edl.result("scale run --servers 2")) ==
        std::vector<std::string>{"master 0", "server 0", "server 1", "worker 0"});
  const Json stopped = job.stop();
  CHECK(stopped["restarts"] == Json{{"worker", 0}, {"server", 0}, {"master", 0}});
  CHECK(stopped["steps_replayed"] == 0);
}

TEST_CASE("invalid requests, and scaling or stopping a run that is not live, are mistakes") {
  FaultInjectionWorkspace edl(small_job);
  edl.result("train job.toml --run-dir run");

  CHECK(edl.result("status run")["state"] == "finished");
  CHECK(contains(edl.mistake("status hazards"), "is not a run's folder"));
  CHECK(contains(edl.mistake("scale run"), "nothing to change"));
  CHECK(contains(edl.mistake("scale run --workers 0"), "use `edl stop`"));
  CHECK(contains(edl.mistake("scale run --servers 257"), "from 1 to 256"));
  CHECK(contains(edl.mistake("scale run --workers 2"), "is not running"));
  CHECK(contains(edl.mistake("stop run"), "is not running"));
}

TEST_CASE("a resumed run that has no supervisor yet is starting, and takes a stop when it can") {
  FaultInjectionWorkspace edl(small_job);
  const Json first = edl.result("train job.toml --run-dir run");

  // A full pipe blocks `train` at its first line on stderr.
  REQUIRE(::mkfifo(edl.path("talk").c_str(), 0600) == 0);
  const Descriptor talk(::open(edl.path("talk").c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
  std::string bytes(::fcntl(talk.get(), F_GETPIPE_SZ), ' ');
  REQUIRE(write_all(talk.get(), bytes));
  Running train = edl.start("train job.toml --run-dir run --resume" + without_end + "2>talk");
  train.run_until([&] { return edl.result("status run")["state"] == "starting"; });
  CHECK(edl.result("status run")["model_version"] == first["model_version"]);

  // The same holds for a `status` that starts after the run is locked, but before its control file.
  std::filesystem::rename(edl.path("run/control"), edl.path("control"));
  Running early = edl.start("status run --json");
  early.run_until([&] { return has_begun_to_ask(early); });
  std::filesystem::rename(edl.path("control"), edl.path("run/control"));
  CHECK(Json::parse(early.wait().out)["state"] == "starting");

  Running stop = edl.start("stop run");
  REQUIRE(::read(talk.get(), bytes.data(), bytes.size()) > 0);
  CHECK(stop.wait().status == 0);
  CHECK(train.wait().status == 0);
  CHECK(edl.result("status run")["state"] == "stopped");
  CHECK_FALSE(edl.exists("run/control"));
}

TEST_CASE("another user can neither watch nor steer a run" * doctest::skip(!can_become_nobody())) {
  namespace fs = std::filesystem;
  FaultInjectionWorkspace edl(small_job);
  LiveJob job(edl, "run");
  const auto open_to_all = [&](const std::string& name) {
    fs::permissions(edl.path(name), fs::perms::others_read | fs::perms::others_exec,
                    fs::perm_options::add);
  };
  // The checkout may lie where that user cannot go, so the program is handed over as a descriptor.
  const auto refusal = [&](const std::string& line) {
    const std::string nobody = "--reuid=65534 --regid=65534 --clear-groups";
    const Finished finished =
        edl.start_program("/usr/bin/setpriv",
                          fmt::format("{} /dev/fd/3 {} 3<'{}'", nobody, line, program_path()))
            .wait();
    CHECK(finished.status == 1);
    return finished.err;
  };
  for (const std::string name : {".", "run", "run/.lock"}) open_to_all(name);

  for (const std::string line : {"status run", "scale run --workers 1", "stop run"}) {
    CHECK(contains(refusal(line), "only the user who started"));
  }
  open_to_all("run/control");  // Knowing the address is not enough.
  CHECK(contains(refusal("stop run"), "another user"));

  job.train_on(2);
  CHECK_FALSE(contains(job.command().err(), "stopping"));
}

TEST_CASE("two jobs side by side train as each would alone, and take only their own orders") {
  FaultInjectionWorkspace edl(small_job);
  LiveJob first(edl, "first");
  LiveJob second(edl, "second", "--set seed=1");
  first.kill("server", 0);

  const Json one = first.stop();
  second.train_on(2);
  const Json other = second.stop();

  CHECK(other["restarts"]["server"] == 0);
  CHECK(one["weights_digest"] == edl.undisturbed(one["model_version"])["weights_digest"]);
  CHECK(other["weights_digest"] ==
        edl.undisturbed(other["model_version"], "--set seed=1")["weights_digest"]);
}

}  // namespace edl::test
