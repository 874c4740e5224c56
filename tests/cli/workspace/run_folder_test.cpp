#include "cli/workspace/run_folder.h"

#include <filesystem>
#include <set>
#include <thread>
#include <vector>

#include <doctest/doctest.h>

#include "tests/support/mistake.h"
#include "tests/support/scratch_folder.h"

namespace edl {

using test::contains;
using test::mistake_in;

TEST_CASE("runs are numbered past the highest, and `latest` follows") {
  test::ScratchFolder job;
  CHECK(runs_in(job.path()).empty());
  CHECK(RunFolder::create_numbered(job.path(), "").path().ends_with("/001"));

  job.write("999/job.toml", "");
  job.write("2024-notes.txt", "");
  const RunFolder run = RunFolder::create_numbered(job.path(), "");

  CHECK(run.path().ends_with("/1000"));
  CHECK(std::filesystem::read_symlink(job.path("latest")).string() == "1000");
  CHECK(runs_in(job.path()).at(0) == run.path());
}

TEST_CASE("when the latest run has been deleted, the one before it is the latest") {
  const test::ScratchFolder job;
  const std::string first = RunFolder::create_numbered(job.path(), "").path();
  std::filesystem::remove_all(RunFolder::create_numbered(job.path(), "").path());

  CHECK(runs_in(job.path()).at(0) == first);
}

TEST_CASE("jobs that start at once get different numbers") {
  const test::ScratchFolder job;
  std::vector<std::string> paths(16);
  {
    std::vector<std::jthread> jobs;
    jobs.reserve(paths.size());
    for (std::string& path : paths) {
      jobs.emplace_back([&] { path = RunFolder::create_numbered(job.path(), "").path(); });
    }
  }

  CHECK(std::set(paths.begin(), paths.end()).size() == paths.size());
  CHECK(runs_in(job.path()).at(0).ends_with("/016"));
}

TEST_CASE("a run is locked until its owner is gone") {
  test::ScratchFolder scratch;
  const std::string path = scratch.path("run");
  {
    const RunFolder run = RunFolder::create(path, "");
    scratch.write("run/job.toml", "");
    CHECK(contains(mistake_in([&] { RunFolder::reopen(path); }), "in use"));
  }
  CHECK(RunFolder::reopen(path).has_value());
  CHECK(contains(mistake_in([&] { RunFolder::create(path, ""); }), "never overwritten"));
}

TEST_CASE("a folder of other files is neither used nor touched") {
  test::ScratchFolder scratch;
  scratch.write("job.toml", "mine");

  CHECK(contains(mistake_in([&] { RunFolder::create(scratch.path(), ""); }), "not a run's"));
  CHECK(contains(mistake_in([&] { RunFolder::reopen(scratch.path()); }), "not a run's"));
  CHECK(contains(mistake_in([&] { RunFolder::create(scratch.path("job.toml"), ""); }),
                 "cannot hold"));
  CHECK_FALSE(std::filesystem::exists(scratch.path(".lock")));
}

}  // namespace edl
