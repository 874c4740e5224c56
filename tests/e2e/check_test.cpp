#include "core/base/file_system.h"
#include "tests/e2e/sample_jobs.h"

namespace edl::test {

TEST_CASE("check shows the resolved job, the data and the layers, and its output is a job") {
  SampleWorkspace edl;

  const std::string text = edl.run("check colours.toml").out;

  for (const char* part :
       {"grads_to_wait = 2", "name = \"adam\"", "colours.csv", "dense_1", "33 parameters"}) {
    CHECK_MESSAGE(contains(text, part), text);
  }
  edl.write("elsewhere/copy.toml", text);
  CHECK(edl.run("check elsewhere/copy.toml").out == text);
  CHECK_FALSE(edl.exists("runs"));
}

TEST_CASE("paths in a job are relative to it, and those of --set to the working folder") {
  SampleWorkspace edl;
  edl.write("jobs/a.toml", colour_job);
  edl.write("jobs/colours.csv", colour_table(40));

  CHECK(edl.result("check jobs/a.toml")["records"]["train"] == 30);
  CHECK(edl.result("check jobs/a.toml --set data.train=colours.csv")["records"]["train"] == 150);
}

TEST_CASE("imported data goes to EDL_CACHE_DIR, or else to the XDG cache") {
  SampleWorkspace edl;
  edl.set_variable("XDG_CACHE_HOME", edl.path("xdg"));
  edl.set_variable("EDL_CACHE_DIR", "own");
  edl.result("check colours.toml");
  CHECK(edl.exists("own"));
  CHECK_FALSE(edl.exists("xdg"));

  edl.set_variable("EDL_CACHE_DIR", "");
  edl.result("check colours.toml");
  CHECK(edl.exists("xdg/edl"));
}

TEST_CASE("every job in configs/ passes the check without a warning") {
  Workspace edl;
  int jobs = 0;
  for (const std::string& name : make_disk_file_system()->list(checkout_path("configs"))) {
    if (!name.ends_with(".toml")) continue;
    const Finished finished = edl.run("check '" + checkout_path("configs/" + name) + "'");

    CHECK_MESSAGE(finished.status == 0, finished.err);
    CHECK_FALSE_MESSAGE(contains(finished.err, "warning"), finished.err);
    ++jobs;
  }
  CHECK(jobs >= 3);
}

}  // namespace edl::test
