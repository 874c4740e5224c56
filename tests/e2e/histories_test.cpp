#include <fmt/core.h>

#include "core/base/random.h"
#include "tests/e2e/harness.h"

namespace edl::test {
namespace {

/// The label says whether the target is among the 4 to 16 items of the history.
std::string repeat_purchases(int records, uint64_t items) {
  std::string text = "item,history,label\n";
  for (int record = 0; record < records; ++record) {
    const RandomKey key = RandomKey().with(record);
    const uint64_t length = 4 + key.below(0, 13);
    const auto item_at = [&](uint64_t place) { return key.with("past").below(place, items); };
    const uint64_t target =
        key.below(1, 2) == 0 ? item_at(key.below(2, length)) : key.below(3, items);
    bool is_repeated = false;
    text += fmt::format("{},", target);
    for (uint64_t place = 0; place < length; ++place) {
      text += fmt::format("{}{}", place == 0 ? "" : "|", item_at(place));
      is_repeated |= item_at(place) == target;
    }
    text += is_repeated ? ",1\n" : ",0\n";
  }
  return text;
}

TEST_CASE("din finds the one item of a history that decides the label, and a pooled model cannot") {
  Workspace edl;
  edl.write("data.csv", repeat_purchases(16'000, 200));
  edl.write("job.toml", R"(data = {train = "data.csv", validation_fraction = 0.1}
    model = {def = "din", metrics = ["auc"]}
    train = {epochs = 4, minibatch_size = 32})");
  const double attending = edl.result("train job.toml")["metrics"]["auc"];
  const double pooled = edl.result(
      "train job.toml --set model.def=deepfm --set optimizer.learning_rate=0.003 "
      "--set 'features={item={table=\"item\"},history={table=\"item\",separator=\"|\"}}'")
                            ["metrics"]["auc"];
  MESSAGE("AUC of din ", attending, ", and pooled ", pooled);
  CHECK(attending > 0.98);
  CHECK(attending > pooled + 0.1);
}

TEST_CASE("a trained din predicts the same with more padding, and less well with a cut history") {
  Workspace edl;
  edl.write("data.csv", repeat_purchases(200, 30) + "3,,0\n");
  edl.write("job.toml", "data.train = 'data.csv'\nmodel.def = 'din'\ntrain.epochs = 1");
  edl.result("train job.toml");
  const auto predictions = [&](const std::string& options) {
    const Finished finished = edl.run("predict job.toml --data data.csv " + options);
    REQUIRE_MESSAGE(finished.status == 0, finished.err);
    return finished.out;
  };
  const std::string usual = predictions("");
  CHECK(predictions("--set features.history.max_length=100") == usual);
  CHECK(predictions("--set features.history.max_length=2") != usual);
}

TEST_CASE("a model without attention refuses a sequence by its key") {
  Workspace edl;
  edl.write("data.csv", repeat_purchases(50, 30));
  edl.write("job.toml", R"(data = {train = "data.csv", ids = ["item"]}
    model.def = "deepfm"
    features.past = {columns = "history", combiner = "none"})");
  CHECK(
      contains(edl.mistake("check job.toml"), "`features.past.combiner` makes `past` a sequence"));
}

TEST_CASE("linear over ids learns from a cross what it cannot from the columns") {
  Workspace edl;
  std::string text = "user,site,label\n";
  for (int i = 0; i < 2000; ++i) {
    const uint64_t user = RandomKey().with("user").below(i, 10);
    const uint64_t site = RandomKey().with("site").below(i, 6);
    text += fmt::format("{},{},{}\n", user, site, (user + site) % 2);
  }
  edl.write("data.csv", text);
  edl.write("job.toml", R"(model = {def = "linear", metrics = ["auc"]}
    data = {train = "data.csv", ids = ["user", "site"], validation_fraction = 0.2}
    train.epochs = 2)");
  CHECK(edl.result("train job.toml --run-dir plain")["metrics"]["auc"] < 0.6);
  const std::string cross = R"( --set 'features.pair.cross=["user","site"]')";
  CHECK(edl.result("train job.toml --servers 2 --run-dir crossed" + cross)["metrics"]["auc"] >
        0.99);
  CHECK(edl.result("evaluate job.toml --checkpoint crossed" + cross)["metrics"]["auc"] > 0.99);
  CHECK(contains(edl.mistake("evaluate job.toml --checkpoint plain" + cross), "features.pair"));
}

TEST_CASE("a cross's `min_count` keeps its rare combinations out of the table") {
  Workspace edl;
  edl.write("data.csv", "a,b,label\nx,y,0\nx,y,1\nx,y,1\nx,z,0\nw,y,1\n");
  edl.write("job.toml", R"(model.def = "linear"
    data.train = "data.csv"
    train.epochs = 1
    features.pair = {cross = ["a", "b"], min_count = 2})");
  edl.result("train job.toml --run-dir run");
  CHECK(edl.result("checkpoint inspect run")["tables"][0]["rows"] == 1);
}

TEST_CASE("after a warm start, an item that is new in a history is known as a target") {
  Workspace edl;
  edl.write("first.csv", "item,history,label\na,a|b,1\nb,a,0\n");
  edl.write("next.csv", "item,history,label\na,a|c,1\nb,c|d,0\n");
  edl.write("job.toml", R"(model.def = "din"
    data = {train = "first.csv", categorical = ["item"]}
    train.epochs = 1)");
  edl.result("train job.toml --run-dir first");
  const Finished next = edl.run("train job.toml --set data.train=next.csv --init-from first");
  CHECK_MESSAGE(contains(next.err + next.out, "history (4), item (4)"), next.err);
}

TEST_CASE("the sample jobs for histories and crosses learn as they are") {
  Workspace edl;
  for (const std::string name : {"din", "self_attention", "crosses"}) {
    const Json result = edl.result(
        fmt::format("train {} --run-dir {}", checkout_path("configs/" + name + ".toml"), name));
    CHECK_MESSAGE(result["metrics"]["auc"] > 0.8, name);
  }
}

}  // namespace
}  // namespace edl::test
