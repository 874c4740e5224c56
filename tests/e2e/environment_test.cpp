// No inherited variable changes the arithmetic, or the cores that a job may use.
#include <fmt/core.h>
#include <unistd.h>

#include "tests/e2e/live_job.h"

namespace edl::test {

TEST_CASE("the variables of OpenMP, oneDNN and glibc do not change the weights") {
  Workspace edl;
  edl.write("job.toml", R"(
model = { def = "mlp", params = "hidden=[256,256]" }
data.train = "synthetic:1024"
train = { minibatch_size = 128, epochs = 1 }
cluster = { workers = 1, threads = 2 }
)");
  const Json expected = edl.result("train job.toml")["weights_digest"];

  for (const std::string variable :
       {"OMP_THREAD_LIMIT=1", "OMP_MAX_ACTIVE_LEVELS=0", "DNNL_MAX_CPU_ISA=SSE41",
        "ONEDNN_MAX_CPU_ISA=SSE41", "GLIBC_TUNABLES=glibc.cpu.hwcaps=-FMA,-AVX2"}) {
    const std::string line = fmt::format("{} '{}' train job.toml --json", variable, program_path());
    CHECK_MESSAGE(edl.start_program("env", line).wait().json()["weights_digest"] == expected,
                  variable);
  }
}

TEST_CASE("no process of a job is bound to a core, and each has the command's environment") {
  const auto status_line = [](pid_t pid, const std::string& name) {
    const std::string status = proc_text(fmt::format("{}/status", pid));
    const size_t start = status.find(name);
    return status.substr(start, status.find('\n', start) - start);
  };
  FaultInjectionWorkspace edl(small_job);
  edl.set_variable("OMP_PROC_BIND", "true");
  edl.set_variable("GOMP_CPU_AFFINITY", "0");
  edl.set_variable("EDL_ISA", "avx2");
  LiveJob job(edl, "run");

  std::vector<pid_t> pids = job.pids();
  pids.push_back(job.command().pid());
  for (const pid_t pid : pids) {
    CHECK(status_line(pid, "Cpus_allowed_list") == status_line(::getpid(), "Cpus_allowed_list"));
    CHECK(status_line(pid, "Name") == "Name:\tedl");
    const std::string variables = proc_text(fmt::format("{}/environ", pid));
    CHECK(contains(variables, "EDL_ISA=avx2"));
  }
}

TEST_CASE("a job with more links than the limit on open files allows is refused") {
  Workspace edl;
  edl.write("job.toml", small_job + "cluster = { strategy = 'allreduce', workers = 16 }\n");

  const Finished finished =
      edl.start_program("prlimit", fmt::format("--nofile=64 '{}' train job.toml", program_path()))
          .wait();

  CHECK(finished.status == 2);
  CHECK_MESSAGE(contains(finished.err, "ulimit -Hn"), finished.err);
}

}  // namespace edl::test
