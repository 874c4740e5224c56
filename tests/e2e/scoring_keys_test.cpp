// What `evaluate` and `predict` refuse once they know the checkpoint.
#include "tests/e2e/clicks.h"

namespace edl::test {

TEST_CASE("evaluate and predict refuse a key that the checkpoint's features do not follow") {
  ClicksWorkspace w;
  w.result("train job.toml");

  for (const std::string command : {"evaluate job.toml", "evaluate --checkpoint runs/job",
                                    "predict job.toml --data test.csv --output out.csv"}) {
    for (const std::string key : {"data.ignore", "data.categorical", "data.weight"}) {
      CHECK(contains(w.mistake(fmt::format("{} --set {}=price", command, key)),
                     "`" + key + "` cannot be applied"));
    }
    w.result(command + " --set data.numeric=price --set data.key=user");
  }
}

TEST_CASE("evaluate refuses minibatches that no machine holds") {
  Workspace w;
  w.write("job.toml",
          "[model]\ndef = 'mlp'\nparams = 'hidden=[30000]'\n[data]\ntrain = 'synthetic:8'\n");
  w.result("train job.toml");

  CHECK(contains(w.mistake("evaluate job.toml --data synthetic:99999999 --workers 64 "
                           "--set train.minibatch_size=1000000"),
                 "of memory, and this machine has"));
}

}  // namespace edl::test
