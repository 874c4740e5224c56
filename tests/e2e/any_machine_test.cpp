// Threads follow each host's cores, and neither they nor EDL_ISA change the weights.
#include <filesystem>

#include <fmt/core.h>

#include "tests/e2e/live_job.h"
#include "tests/e2e/multi_host_jobs.h"

namespace edl::test {
namespace {

/// Convolutions, BatchNorm and products that are large enough to be shared among threads.
constexpr std::string_view convolving_job = R"(model.def = "mnist"
data.train = "synthetic:256"
train = { minibatch_size = 16, grads_to_wait = 2, epochs = 1000 }

[cluster]
worker_timeout_seconds = 60
)";

std::string widest_isa() {
  if (__builtin_cpu_supports("avx512f")) return "avx512";
  MESSAGE("this CPU has no AVX-512, so that part is skipped");
  return "avx2";
}

/// As `edl` counts them, which takes cgroups into account.
int cores_for_edl() {
  Workspace edl;
  edl.write("job.toml", convolving_job);
  const std::string summary = edl.run("check job.toml --workers 1").out;
  const std::string lead = "1 worker on ";
  REQUIRE_MESSAGE(contains(summary, lead), summary);
  return std::stoi(summary.substr(summary.find(lead) + lead.size()));
}

/// The number in the worker's last line about its threads, or 0.
int logged_threads(const Workspace& edl, int worker) {
  const std::string name = fmt::format("run/logs/worker-{}.log", worker);
  const std::string log = edl.exists(name) ? edl.read(name) : "";
  const std::string lead = "computing with ";
  const size_t at = log.rfind(lead);
  return at == std::string::npos ? 0 : std::atoi(log.c_str() + at + lead.size());
}

/// Makes `edl` on that host run behind `prefix`, as a login's profile might.
void start_behind(SshWorkspace& edl, const std::string& host, const std::string& prefix) {
  edl.write_on(host, "edl",
               fmt::format("#!/bin/sh\nexec {} '{}' \"$@\"\n", prefix, program_path()));
  std::filesystem::permissions(edl.path_on(host, "edl"), std::filesystem::perms::owner_all);
}

}  // namespace

TEST_CASE("a run that is resumed with other threads and vectors trains the same weights") {
  Workspace edl;
  edl.write("job.toml", convolving_job);
  const Json unbroken = edl.result("train job.toml --set train.max_steps=9");

  int version = 0;
  for (const auto& [isa, threads] :
       {std::pair<std::string, int>("avx2", 1), {widest_isa(), 7}, {"avx2", 3}}) {
    edl.set_variable("EDL_ISA", isa);
    const Finished finished =
        edl.run(fmt::format("train job.toml --run-dir run --resume --workers 1 --set "
                            "train.max_steps={} --set cluster.threads={}",
                            version += 3, threads));
    REQUIRE_MESSAGE(finished.status == 0, finished.err);
    CHECK_FALSE(contains(finished.err, "warning"));
    CHECK(logged_threads(edl, 0) == threads);
  }

  CHECK(edl.result("checkpoint inspect run")["weights_digest"] == unbroken["weights_digest"]);
}

TEST_CASE("bfloat16 trains other weights than float32, and the same ones on any cluster") {
  Workspace edl;
  edl.write("job.toml", R"(model.def = "mlp"
data.train = "synthetic:1001"
train = { minibatch_size = 33, grads_to_wait = 3, epochs = 2, precision = "bfloat16" }
)");
  const Json exact = edl.result("train job.toml --set train.precision=float32");
  const Json rounded = edl.result("train job.toml --run-dir run --workers 1");
  edl.set_variable("EDL_ISA", "avx2");
  const Json spread =
      edl.result("train job.toml --workers 3 --set cluster.servers=2 --set cluster.threads=3");

  CHECK(rounded["weights_digest"] != exact["weights_digest"]);
  CHECK(rounded["weights_digest"] == spread["weights_digest"]);
  CHECK(contains(edl.mistake("train job.toml --run-dir run --resume --set train.epochs=3 --set "
                             "train.precision=float32"),
                 "train.precision"));
}

TEST_CASE("the workers divide the cores anew when the job is scaled") {
  const int cores = cores_for_edl();
  Workspace edl;
  edl.write("job.toml", convolving_job);
  LiveJob job(edl, "run", "--workers 1");
  const pid_t first = job.pid_of("worker", 0);
  CHECK(logged_threads(edl, 0) == cores);

  job.scale("--workers 2");
  job.command().run_until([&] {
    return logged_threads(edl, 1) > 0 &&
           logged_threads(edl, 0) + logged_threads(edl, 1) == std::max(2, cores);
  });
  job.scale("--workers 1");
  job.command().run_until([&] { return logged_threads(edl, 0) == cores; });
  CHECK(job.pid_of("worker", 0) == first);

  const Json scaled = job.stop();
  CHECK(scaled["weights_digest"] ==
        edl.result(fmt::format("train job.toml --set cluster.threads=1 --set train.max_steps={}",
                               scaled["model_version"].get<int64_t>()))["weights_digest"]);
}

TEST_CASE("a bad EDL_ISA is refused before a run is made") {
  Workspace edl;
  edl.write("job.toml", convolving_job);
  edl.set_variable("EDL_ISA", "sse2");

  CHECK(contains(edl.mistake("train job.toml"), "`EDL_ISA` is `sse2`"));
  CHECK_FALSE(edl.exists("runs"));
}

TEST_CASE("hosts that differ in cores and vectors train the local weights") {
  const int cores = cores_for_edl();
  SshWorkspace edl;
  // The first core that this process may use.
  const std::string core = shell_output("taskset -cp $$ | sed 's/.*: //; s/[-,].*//'");
  start_behind(edl, "node1", "env EDL_ISA=avx2 taskset -c " + core);
  start_behind(edl, "node2", "env EDL_ISA=" + widest_isa());
  edl.write_job(fmt::format("edl_path = '{}'\nhosts = [{{ host = 'node1', workers = 1 }}, {{ host "
                            "= 'node2', workers = 1 }}]",
                            edl.path("edl")),
                convolving_job);

  Running training = edl.start_training();
  edl.await_workers(training, 2);
  training.run_until(
      [&] { return logged_threads(edl, 0) == 1 && logged_threads(edl, 1) == cores; });
  training.run_until(edl.advances_by(5));

  CHECK(contains(edl.hosts().process("node1", "role worker").environment, "EDL_ISA=avx2"));
  CHECK(
      contains(edl.hosts().process("node2", "role worker").environment, "EDL_ISA=" + widest_isa()));
  CHECK_FALSE(contains(training.err(), "warning"));
  edl.stop_and_compare(training);
}

TEST_CASE("a host with a bad EDL_ISA fails its check, by name") {
  SshWorkspace edl;
  start_behind(edl, "node1", "env");
  start_behind(edl, "node2", "env EDL_ISA=neon");
  edl.write_job(fmt::format("edl_path = '{}'\nhosts = ['node1', 'node2']", edl.path("edl")),
                convolving_job);

  const std::string error = edl.mistake("check job.toml --hosts");

  CHECK_MESSAGE(contains(error, "node2: `EDL_ISA` is `neon`"), error);
  CHECK_FALSE(contains(error, "node1"));
}

TEST_CASE("hosts that a step has no work for get a warning") {
  SshWorkspace edl;
  edl.write_job("hosts = ['node1', 'node2', 'node3']", convolving_job);

  CHECK(contains(edl.run("check job.toml --hosts").err, "1 of the 3 hosts will have no worker"));
  CHECK_FALSE(
      contains(edl.run("check job.toml --hosts --set train.grads_to_wait=3").err, "warning"));
}

}  // namespace edl::test
