// The example batch script on a real Slurm of two nodes.
#include <algorithm>
#include <filesystem>
#include <thread>

#include <fmt/core.h>

#include "tests/e2e/multi_host_jobs.h"

namespace edl::test {
namespace {

class SlurmWorkspace : private NeedsTestHosts, public MultiHostWorkspace {
 public:
  /// Slurm's commands wait this long for the controller. The default suits a busy machine.
  explicit SlurmWorkspace(int message_timeout_seconds = 60)
      : NeedsTestHosts("munged slurmctld slurmd sbatch"),
        hosts_("slurm", std::to_string(message_timeout_seconds)) {
    write("job.toml", std::string(endless_deepfm_job) + "launcher = 'slurm'\nservers = 2\n");
    std::filesystem::create_directory(path("bin"));
    std::filesystem::create_symlink(program_path(), path("bin/edl"));
  }

  /// A run can be reached only from its supervisor's host.
  Json status() override {
    return Json::parse(on_first_node("edl status run --json || :"), nullptr, false);
  }

  std::string slurm(const std::string& line) {
    return shell_output(fmt::format(
        "cd '{0}'; unset $(env | grep -Eo '^S(LURM|BATCH|RUN|QUEUE|CANCEL|INFO)_[A-Z_]*'); "
        "export SLURM_CONF='{1}' EDL_CACHE_DIR='{0}/cache' PATH='{0}/bin':$PATH; {2}",
        path(), hosts_.folder().path("slurm.conf"), line));
  }

  void submit(const std::string& options = "", const std::string& sbatch_options = "") {
    follow(slurm(fmt::format("sbatch --parsable --output=batch.log {} '{}' job.toml run {}",
                             sbatch_options, checkout_path("configs/slurm.sbatch"), options)));
  }
  void follow(std::string job) { job_ = std::move(job); }
  [[nodiscard]] const std::string& job() const { return job_; }
  std::string state() { return field(job_, "%T"); }
  std::string field(const std::string& job, const std::string& format) {
    return slurm(fmt::format("squeue -h --states=all --format={} --job={} | head -1", format, job));
  }

  /// Wraps squeue, since Slurm's shortest time limit is a minute. The wrapper fails until
  /// `shorten_limit`. Then it copies the real rows to `rows`, and reports one second left in each.
  void intercept_squeue() {
    write("bin/squeue", fmt::format(R"(#!/bin/sh
case $* in *%L) ;; *) exec {0} "$@" ;; esac
[ -e short ] || {{ touch failed; exit 1; }}
{0} "$@" | tee rows | sed 's/.*/0:01/'
)",
                                    shell_output("command -v squeue")));
    std::filesystem::permissions(path("bin/squeue"), std::filesystem::perms::owner_all);
  }
  void shorten_limit() {
    run_until([this] { return exists("failed"); });
    write("short", "");
  }

  void pause_controller(std::chrono::seconds pause) {
    // The pid in slurmctld.pid is valid only inside the rig's namespace.
    const std::string pid = lines_of(hosts_.folder().read("slurmctld.pid")).at(0);
    const auto signal = [&](std::string_view name) {
      shell_output(fmt::format("nsenter --pid --target $(cat '{}') sh -c 'kill -{} {}'",
                               hosts_.folder().path("front.pid"), name, pid));
    };
    signal("STOP");
    std::this_thread::sleep_for(pause);
    signal("CONT");
  }

  /// Waits for `condition`, and fails the test if the batch job ends first.
  void run_until(const std::function<bool()>& condition) {
    wait_until([&] { return condition() || has_ended(); });
    REQUIRE_MESSAGE(!has_ended(), read("batch.log"));
  }

  void await_training() {
    run_until([this] { return std::ranges::count(hosts_of("worker"), "node2") > 0; });
    run_until(advances_by(10));
  }

  /// Returns the version that the requeued job had saved.
  int64_t await_requeue() {
    run_until([this] { return state() == "PENDING"; });
    return saved_version();
  }

  int64_t saved_version() {
    const Json outcome = Json::parse(read("run/run.json"));
    REQUIRE_MESSAGE(outcome["status"] == "stopped", read("batch.log"));
    return outcome["model_version"];
  }

  /// Starts a requeued job now. Slurm would hold it back for two minutes.
  void release() { slurm("scontrol update StartTime=now JobId=" + job_); }

  void stop() { on_first_node("edl stop run"); }

  Json outcome() {
    wait_until([this] { return has_ended(); });
    wait_until([this] { return hosts_.processes().empty(); });
    REQUIRE_MESSAGE(exists("run/run.json"), read("batch.log"));
    return Json::parse(read("run/run.json"));
  }

 private:
  bool has_ended() {
    const std::string now = state();
    return now != "PENDING" && now != "RUNNING" && now != "COMPLETING";
  }

  std::string on_first_node(const std::string& line) {
    return slurm(fmt::format("nsenter --net --uts --target $(cat '{}') 2>/dev/null {}",
                             hosts_.folder().path("node1.pid"), line));
  }

  TestHosts hosts_;
  std::string job_;
};

}  // namespace

TEST_CASE("a batch job takes its nodes from the allocation, and trains the local weights") {
  SlurmWorkspace edl;
  edl.submit("--set train.max_steps=20");
  const Json outcome = edl.outcome();

  CHECK_MESSAGE(edl.state() == "COMPLETED", edl.read("batch.log"));
  CHECK(contains(edl.read("run/logs/server-1.log"), "on node2"));
  CHECK_FALSE(contains(edl.read("run/logs/server-1.log"), "streamed"));
  edl.check_local_digest(outcome);
}

TEST_CASE("a batch job computes with every core of its allocation") {
  if (std::stoi(shell_output("nproc")) < 2) {
    MESSAGE("skipped: this machine has one core");
    return;
  }
  SlurmWorkspace edl;
  edl.write("job.toml",
            "model.def = 'mlp'\ndata.train = 'synthetic:6400'\ncluster.launcher = 'slurm'\n");
  edl.submit("--set train.epochs=1000000", "--cpus-per-task=2");
  edl.await_training();

  for (const std::string log : {"run/logs/worker-0.log", "run/logs/worker-1.log"}) {
    edl.run_until([&] { return edl.exists(log) && contains(edl.read(log), "computing with"); });
    CHECK_MESSAGE(contains(edl.read(log), "computing with 2 threads"), edl.read(log));
  }
  edl.stop();
  edl.outcome();
  CHECK_MESSAGE(contains(edl.read("batch.log"), "2 workers on 4 cores"), edl.read("batch.log"));
}

TEST_CASE("a cancelled step is replaced, and a cancelled job ends in a checkpoint") {
  SlurmWorkspace edl;
  edl.submit("--servers 1");
  edl.await_training();

  edl.slurm(fmt::format("scancel {}.0", edl.job()));
  edl.run_until([&] { return contains(edl.read("batch.log"), "node2 is back"); });
  edl.await_training();
  edl.slurm("scancel " + edl.job());

  const Json outcome = edl.outcome();
  CHECK(edl.state() == "CANCELLED");
  CHECK(outcome["restarts"]["worker"] >= 1);
  CHECK(outcome["steps_replayed"] == 0);
  CHECK(edl.result("checkpoint inspect run")["model_version"] == outcome["model_version"]);
  edl.check_local_digest(outcome);
}

TEST_CASE("a requeued job saves a checkpoint, and goes on from it") {
  SlurmWorkspace edl;
  edl.submit();
  edl.await_training();

  edl.slurm("scontrol requeue " + edl.job());
  const int64_t saved = edl.await_requeue();
  edl.release();
  edl.await_training();
  edl.stop();

  const Json outcome = edl.outcome();
  CHECK(saved > 0);
  CHECK(outcome["start_version"] == saved);
  edl.check_local_digest(outcome);
}

TEST_CASE("on notice of preemption, which only steps get, a job saves and requeues itself") {
  SlurmWorkspace edl;
  edl.submit();
  edl.await_training();

  edl.slurm("scancel --signal=TERM " + edl.job());

  const int64_t saved = edl.await_requeue();
  CHECK(saved > 0);
  CHECK(edl.result("checkpoint inspect run")["model_version"] == saved);
}

TEST_CASE("near its time limit a job saves and requeues itself, though the controller is silent") {
  SlurmWorkspace edl(10);  // Slurm's default.
  edl.submit("", "--time=1");
  edl.await_training();
  edl.run_until([&] {
    const std::string left = edl.field(edl.job(), "%L");
    return left.starts_with("0:") && left <= "0:17";
  });

  edl.pause_controller(std::chrono::seconds(16));

  // Slurm missed the end of the job's step, so it takes another minute to show the job as pending.
  edl.run_until(
      [&] { return contains(edl.slurm("scontrol show job " + edl.job()), "Restarts=1"); });
  const int64_t saved = edl.saved_version();
  INFO(edl.read("batch.log"));
  CHECK(contains(edl.read("batch.log"), "time limit is near"));
  CHECK_FALSE(contains(edl.read("batch.log"), "is lost"));
  CHECK(saved > 0);
  CHECK(edl.result("checkpoint inspect run")["model_version"] == saved);
}

TEST_CASE("the time limit is heeded after squeue has failed, and despite the user's filters") {
  SlurmWorkspace edl;
  edl.intercept_squeue();
  edl.submit("", "--export=ALL,SQUEUE_PARTITION=other,SQUEUE_STATES=PENDING,SINFO_STATES=bad");
  edl.await_training();

  edl.shorten_limit();

  const int64_t saved = edl.await_requeue();
  CHECK(contains(edl.read("batch.log"), "time limit is near"));
  CHECK(saved > 0);
  CHECK(edl.result("checkpoint inspect run")["model_version"] == saved);
}

TEST_CASE("the task with its array's job id heeds its own limit, and requeues only itself") {
  SlurmWorkspace edl;
  edl.intercept_squeue();
  edl.write("array.sh", fmt::format(R"(#!/bin/sh
[ "$SLURM_JOB_ID" = "$SLURM_ARRAY_JOB_ID" ] || exec sleep 1200
exec bash '{}' job.toml run
)",
                                    checkout_path("configs/slurm.sbatch")));
  const std::string array = edl.slurm(
      "sbatch --parsable --output=batch.log --open-mode=append --array=0-1 --nodes=2 --time=60 "
      "array.sh");
  edl.follow(array + "_1");
  edl.await_training();

  edl.shorten_limit();

  CHECK(edl.await_requeue() > 0);
  CHECK(lines_of(edl.read("rows")).size() == 1);
  CHECK(edl.field(array + "_0", "%T") == "RUNNING");
}

TEST_CASE("a job starts though the controller fails to answer its first sinfo and srun") {
  SlurmWorkspace edl;
  for (const std::string name : {"sinfo", "srun"}) {
    const std::string wrapper =
        edl.write("bin/" + name, fmt::format(R"(#!/bin/sh
[ ! -e {0}.failed ] || exec {1} "$@"
touch {0}.failed
echo '{0}: error: Socket timed out on send/recv operation' >&2
[ {0} != srun ] || echo 'srun: Check SLURM_JOB_ID environment variable.' >&2
exit 1
)",
                                             name, shell_output("command -v " + name)));
    std::filesystem::permissions(wrapper, std::filesystem::perms::owner_all);
  }
  edl.submit("--set train.max_steps=20");

  CHECK(edl.outcome()["status"] == "finished");
  CHECK(edl.exists("sinfo.failed"));
  CHECK(edl.exists("srun.failed"));
}

TEST_CASE("a heterogeneous job uses the nodes of all its parts") {
  SlurmWorkspace edl;
  edl.submit("--set train.max_steps=20", "--nodes=1 : --nodes=1 --cpus-per-task=1");
  const Json outcome = edl.outcome();

  CHECK(contains(edl.read("run/logs/server-0.log"), "on node1"));
  CHECK(contains(edl.read("run/logs/server-1.log"), "on node2"));
  edl.check_local_digest(outcome);
}

TEST_CASE("outside an allocation the slurm launcher says what to do") {
  Workspace edl;
  edl.set_variable("SLURM_JOB_ID", "");
  edl.write("job.toml", std::string(endless_deepfm_job) + "launcher = 'slurm'\n");
  CHECK(contains(edl.mistake("train job.toml"), "inside `sbatch` or `salloc`"));
}

}  // namespace edl::test
