// Runs on a file system without locks, such as Lustre mounted without `flock`.
#include <array>
#include <csignal>
#include <cstddef>
#include <future>

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/e2e/sample_jobs.h"

namespace edl::test {
namespace {

/// Makes every lock fail with ENOSYS, in this thread and in the processes that it starts.
bool take_locks_away() {
  std::array<sock_filter, 8> program = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_flock, 4, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fcntl, 0, 4),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[1])),
      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, F_OFD_GETLK, 0, 2),
      BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, F_OFD_SETLKW, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog filter{.len = program.size(), .filter = program.data()};
  return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

/// A seccomp filter cannot be removed, so the test gets a thread of its own.
void without_locks(const std::function<void()>& test) {
  std::async(std::launch::async, [&] {
    if (take_locks_away()) {
      test();
    } else {
      MESSAGE("skipped: this kernel has no seccomp filters");
    }
  }).get();
}

TEST_CASE("without locks a run trains, keeps a second train out, and resumes after a kill") {
  without_locks([] {
    SampleWorkspace edl;
    const std::string train = "train job.toml --run-dir run --resume --set train.epochs=1000000";
    Running first = edl.start(train);
    first.run_until([&] { return !edl.events("run", "checkpoint").empty(); });
    CHECK(contains(edl.mistake(train), "in use"));
    CHECK(edl.result("status run").at("state") == "running");

    first.signal(SIGKILL);
    first.wait();
    CHECK(edl.result("status run").at("state") == "interrupted");

    const int64_t version = edl.result("checkpoint inspect run").at("model_version");
    edl.result(fmt::format("{} --set train.max_steps={}", train, version + 100));
    CHECK_FALSE(edl.exists("run/.claim"));
  });
}

TEST_CASE("without locks a claim from another host holds, and the hint says how to remove it") {
  without_locks([] {
    SampleWorkspace edl;
    edl.result("train job.toml --run-dir run");
    edl.write("run/.claim", "99999999 elsewhere\n");

    CHECK(contains(edl.mistake("train job.toml --run-dir run --resume"),
                   "on `elsewhere` was killed, remove `run/.claim`"));
  });
}

}  // namespace
}  // namespace edl::test
