// The example jobs reach their scores on Debian's dataset-fashion-mnist.
#include "tests/e2e/harness.h"

namespace edl::test {
namespace {

double accuracy_of_config(const std::string& name) {
  Workspace edl;
  const std::string job = "'" + checkout_path("configs/" + name + ".toml") + "'";
  const Json trained = edl.result("train " + job);
  const Json evaluated = edl.result("evaluate " + job);
  CHECK(evaluated["records"] == 10'000);
  CHECK(evaluated["metrics"] == trained["metrics"]);
  MESSAGE(name, ": ", trained["metrics"].dump());
  return trained["metrics"]["accuracy"];
}

}  // namespace

TEST_CASE("mlp reaches its accuracy in sync mode") {
  CHECK(accuracy_of_config("fashion_mlp") >= 0.865);
}

TEST_CASE("mlp reaches its accuracy in async mode") {
  CHECK(accuracy_of_config("fashion_mlp_async") >= 0.855);
}

TEST_CASE("the CNN reaches its accuracy") { CHECK(accuracy_of_config("fashion_cnn") >= 0.87); }

}  // namespace edl::test
