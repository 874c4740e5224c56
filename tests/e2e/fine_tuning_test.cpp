// Starting from other weights: `init_from`, `init_skip`, `init_optimizer` and `freeze`.
#include <set>

#include "tests/e2e/clicks.h"

namespace edl::test {
namespace {

/// Options for one step that is too small to change a weight.
constexpr const char* standing_still =
    " --set train.max_steps=1 --set optimizer.learning_rate=1e-30";

std::set<std::string> names_that_differ(Workspace& w, const std::string& paths) {
  const Json differences = w.run("checkpoint diff --json " + paths).json().at("differences");
  std::set<std::string> names;
  for (const Json& difference : differences) names.insert(difference.at("name"));
  return names;
}

TEST_CASE("retraining on data with new ids starts from the old score, and adds their rows") {
  ClicksWorkspace w;
  const Json old = w.train("old", "--servers 2 --set train.epochs=3");
  // If the features were fitted again, the extra record would change how prices are standardised.
  w.write("new.csv", clicks_csv(320, 1000, 25) + "u1000,i0,5000,yes\n");
  const std::string retrain = "--init-from old --servers 3 --set data.train=new.csv";

  const Json started = w.train("started", retrain + standing_still);
  CHECK(started.at("model_version") == 1);
  CHECK(started.at("metrics") == old.at("metrics"));
  CHECK(w.train("cold", std::string("--set data.train=new.csv") + standing_still).at("metrics") !=
        old.at("metrics"));
  w.train("retrained", retrain);
  CHECK(w.user_rows("retrained") == 40 + 25);
}

TEST_CASE("an export starts the same training as its checkpoint") {
  ClicksWorkspace w;
  const Json old = w.train("old");
  w.result("export old --output old.safetensors");
  const Json digest = w.train("a", "--init-from old").at("weights_digest");
  CHECK(digest != old.at("weights_digest"));
  CHECK(w.train("b", "--init-from old.safetensors --servers 2").at("weights_digest") == digest);
}

TEST_CASE("with init_optimizer a second run equals a second epoch, also across a resume") {
  ClicksWorkspace w;
  const std::string ordered = "--set data.shuffle=false ";
  const Json digest = w.train("both", ordered + "--set train.epochs=2").at("weights_digest");
  w.train("first", ordered);
  CHECK(w.train("fresh", ordered + "--init-from first").at("weights_digest") != digest);

  const std::string warm = ordered + "--init-from first --set model.init_optimizer=true ";
  w.train("second", warm + "--servers 2 --set train.max_steps=4");
  CHECK(w.train("second", warm + "--resume").at("weights_digest") == digest);
}

TEST_CASE("skipped tensors start from the seed, and frozen ones stay as they were loaded") {
  ClicksWorkspace w;
  w.train("old");
  w.train("skipped",
          std::string(R"(--init-from old --set 'model.init_skip=["dense_1.*"]')") + standing_still);
  CHECK(names_that_differ(w, "old skipped") ==
        std::set<std::string>{"dense_1.bias", "dense_1.weight"});

  w.train("frozen", R"(--init-from old --set 'model.freeze=["dense_1.*"]' )"
                    "--set optimizer.weight_decay=0.1");
  const std::set<std::string> changed = names_that_differ(w, "old frozen");
  CHECK(changed.contains("dense_2.weight"));
  CHECK_FALSE(changed.contains("dense_1.weight"));
  CHECK_FALSE(changed.contains("dense_1.bias"));
}

TEST_CASE("weights that do not fit are refused by name before a run is made") {
  ClicksWorkspace w;
  w.train("old");
  w.result("export old --output old.safetensors");
  const auto mistake = [&](const std::string& options) {
    return w.mistake("train job.toml --init-from " + options);
  };
  CHECK(contains(mistake("old --set 'model.params=hidden=[9];embedding_dim=4'"),
                 "`dense_1.bias` has the shape [8]"));
  CHECK(contains(mistake(R"(old --set 'model.init_skip=["dense_9.*"]')"), "matches no tensor"));
  CHECK(contains(mistake("old --set model.init_optimizer=true --set optimizer.name=sgd"),
                 "but `sgd` with no state in the job"));
  CHECK(contains(mistake("old.safetensors --set model.init_optimizer=true"), "holds weights only"));
  CHECK(contains(mistake("train.csv"), "is not a valid safetensors file"));
  CHECK(contains(mistake("nowhere"), "nowhere"));
  w.flip_last_bit("old/checkpoints/version-10/model.safetensors");
  CHECK(contains(mistake("old"), "does not match its checksum"));
  CHECK_FALSE(w.exists("runs"));
}

}  // namespace
}  // namespace edl::test
