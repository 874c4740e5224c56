// Checkpoints that users already have must keep working. The folder format_1 holds a job, its data
// and a run that stopped at version 3 of 4. Never regenerate it: a new format gets a new folder.
#include <filesystem>

#include "tests/e2e/harness.h"

namespace edl::test {
namespace {

struct FormatOneWorkspace : Workspace {
  FormatOneWorkspace() {
    std::filesystem::copy(checkout_path("tests/e2e/format_1"), path(),
                          std::filesystem::copy_options::recursive);
  }
};

double loss_in(const Json& result) { return result.at("metrics").at("loss"); }

TEST_CASE("a checkpoint of format 1 has the digest and the score that it was saved with") {
  FormatOneWorkspace w;
  CHECK(w.result("checkpoint inspect run").at("format_version") == 1);
  w.result("export run --output model.safetensors");
  CHECK(w.result("checkpoint inspect model.safetensors").at("weights_digest") ==
        "fc52ce4f5653d331e04f89fc5b839162");
  CHECK(loss_in(w.result("evaluate job.toml --checkpoint run")) == doctest::Approx(0.6472401));
}

TEST_CASE("a checkpoint of format 1 resumes in another folder, on another number of servers") {
  FormatOneWorkspace w;
  const Json resumed = w.result("train job.toml --run-dir run --resume --servers 3");
  CHECK(resumed.at("start_version") == 3);
  CHECK(resumed.at("records_trained") == 32);
  CHECK(loss_in(resumed) == doctest::Approx(0.6331107));
}

}  // namespace
}  // namespace edl::test
