#include "tests/e2e/sample_jobs.h"

namespace edl::test {

TEST_CASE("check and train refuse a job that no machine holds, before a run is made") {
  SampleWorkspace edl;
  edl.write(
      "huge.toml",
      "[model]\ndef = 'mlp'\nparams = 'hidden=[30000]'\n[data]\ntrain = 'synthetic:99999999'\n"
      "[train]\nminibatch_size = 1000000\ngrads_to_wait = 64\n[cluster]\nworkers = 64\n");

  // `check` comes first, so that a build without the refusal does not go on to fill the machine.
  REQUIRE(contains(edl.mistake("check huge.toml"), "of memory, and this machine has"));
  CHECK(contains(edl.mistake("train huge.toml"), "of memory, and this machine has"));
  CHECK_FALSE(edl.exists("runs"));
}

}  // namespace edl::test
