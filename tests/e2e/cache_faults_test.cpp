// Damage to the data cache, with real workers.
#include <fmt/core.h>

#include "tests/e2e/harness.h"

namespace edl::test {

TEST_CASE("a job with a damaged cache ends with the weights of an undisturbed one") {
  Workspace w;
  w.set_variable("EDL_CACHE_DIR", w.path("cache"));
  std::string table = "x,label\n";
  for (int i = 0; i < 250'000; ++i) table += fmt::format("{},{}\n", i % 101, i % 101 / 51);
  w.write("train.csv", table);
  // Without shuffling, the workers reach the middle of the store in the middle of the run.
  w.write("job.toml", R"(
    model = {def = "mlp", params = "hidden=[4]"}
    data = {train = "train.csv", shuffle = false}
    train = {epochs = 1, minibatch_size = 4096}
    cluster = {workers = 2, threads = 1})");
  const Json digest = w.result("train job.toml").at("weights_digest");
  std::string store;
  for (const std::string& name : w.list("cache")) {
    if (name.ends_with(".edl-store")) store = "cache/" + name;
  }
  const std::string whole = w.read(store);
  const auto with_page = [&](size_t offset, char byte) {
    return std::string(whole).replace(offset, 4096, 4096, byte);
  };

  for (const std::string& damaged :
       {with_page(whole.size() / 3, '\xFF'), with_page(whole.size() * 4 / 5, '\0'),
        whole.substr(0, whole.size() - 5000)}) {
    w.write(store, damaged);
    CHECK(w.result("train job.toml").at("weights_digest") == digest);
    CHECK((w.read(store) == whole));
  }
}

}  // namespace edl::test
