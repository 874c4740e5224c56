#include <fmt/core.h>

#include "tests/e2e/harness.h"

namespace edl::test {
namespace {

TEST_CASE("init takes the format that its own error asks for, and writes it into the job") {
  Workspace w;
  std::string table = "date,sales\n";
  for (int month = 0; month < 36; ++month) {
    table += fmt::format("{}/1/{},{}.5\n", 1 + (month % 12), 2000 + (month / 12), month);
  }
  w.write("monthly.csv", table);
  const std::string init = "init monthly.csv --label sales --output job.toml";
  CHECK(contains(w.mistake(init), "features.date.format"));
  w.result(init + " --set features.date.format=%m/%d/%Y");
  CHECK(contains(w.read("job.toml"), R"(format = "%m/%d/%Y")"));
  CHECK(w.result("train job.toml --set train.epochs=1").at("status") == "finished");
}

}  // namespace
}  // namespace edl::test
