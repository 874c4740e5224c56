// `two_tower` as a user meets it, and `--layer`.
#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/base/random.h"
#include "tests/e2e/live_job.h"

namespace edl::test {
namespace {

/// Each viewer watches the films of one genre. The ids are plain numbers, under names that do not
/// give them away, and a film's price changes.
std::string viewings(int records = 600) {
  std::string text = "viewer,age,film,genre,price,stars\n";
  const RandomKey key;
  for (int i = 0; i < records; ++i) {
    const uint64_t viewer = key.with("viewer").below(i, 40);
    const uint64_t film = (viewer % 4) + (4 * key.with("film").below(i, 5));
    text += fmt::format("{},{},{},g{},{}.5,{}\n", 100 + viewer, 20 + (viewer % 7), 500 + film,
                        film % 4, i % 3, 1 + (i % 5));
  }
  return text;
}

const std::string viewings_job = R"(
model.def = "two_tower"
model.params = "query=[viewer,age];item=[film,genre,price];dim=4;embedding_dim=4;width=16"
data.train = "viewings.csv"
data.validation_fraction = 0.2
train.minibatch_size = 32
)";

struct ViewingsWorkspace : Workspace {
  ViewingsWorkspace() {
    write("viewings.csv", viewings());
    write("job.toml", viewings_job);
  }
};

TEST_CASE("two_tower learns from pairs with no label, and beats the most popular items") {
  ViewingsWorkspace edl;
  const Finished checked = edl.run("check job.toml");
  const std::string summary = checked.out + checked.err;
  for (const char* part : {"query: age, viewer", "20, told apart by film, genre", "ignored: stars"})
    CHECK_MESSAGE(contains(summary, part), summary);

  const Json result = edl.result(
      "train job.toml --set data.group=viewer --set model.metrics=recall@5 "
      "--set evaluation.monitor=recall@5 --set evaluation.patience=5 --set train.epochs=100");
  CHECK(result["metrics"]["recall@5"] > 0.9);
  CHECK(result["baseline"]["recall@5"] < 0.4);
  CHECK(result["model_version"] < 100 * 8);
}

TEST_CASE("the example job for retrieval beats the most popular items") {
  Workspace edl;
  const Json result = edl.result("train " + checkout_path("configs/retrieval.toml"));
  CHECK(result["metrics"]["recall@10"] > 1.5 * result["baseline"]["recall@10"].get<double>());
}

TEST_CASE("two_tower trains the same weights on any cluster, through kills and a resume") {
  FaultInjectionWorkspace edl(viewings_job +
                              "evaluation.every_steps = 4\ncheckpoint.every_steps = 4\n");
  edl.write("viewings.csv", viewings());
  LiveJob job(edl, "run", "--workers 2 --servers 2");
  job.kill("worker", 0);
  job.kill("server", 1);
  job.kill("master", 0);
  const int64_t end = job.stop()["model_version"].get<int64_t>() + 5;
  edl.stop_slowing_workers();
  const Json resumed = edl.result(fmt::format(
      "train job.toml --run-dir run --resume --servers 3 --set train.max_steps={}", end));

  for (const char* cluster : {"--workers 1 --servers 1 --set cluster.threads=1",
                              "--workers 3 --servers 2 --set cluster.threads=2"}) {
    const Json undisturbed = edl.undisturbed(end, cluster);
    CHECK_MESSAGE(undisturbed["weights_digest"] == resumed["weights_digest"], cluster);
    CHECK_MESSAGE(undisturbed["metrics"] == resumed["metrics"], cluster);
  }
}

TEST_CASE("a tower's vectors come from its columns alone, and multiply to the pair's score") {
  ViewingsWorkspace edl;
  edl.result("train job.toml --set train.epochs=1");
  edl.write("viewers.csv", "age,viewer\n21,101.0\n30,\"new, one\"\n");
  edl.write("films.csv", "film,genre,price\n+503,g3,1.5\n");
  edl.write("pairs.csv", "viewer,age,film,genre,price\n101,21,503,g3,1.5\n");
  const auto rows_of = [&](const std::string& options) {
    edl.result("predict job.toml --output out.jsonl " + options);
    return mapped(lines_of(edl.read("out.jsonl")),
                  [](const std::string& line) { return Json::parse(line); });
  };
  const std::vector<Json> viewers = rows_of("--layer query_tower --data viewers.csv");
  const Json film = rows_of("--layer item_tower --data films.csv").at(0);
  const Json pair = rows_of("--data pairs.csv").at(0);

  CHECK(viewers.at(0)["viewer"] == "101.0");
  CHECK(viewers.at(1)["viewer"] == "new, one");
  CHECK(film["film"] == "+503");
  CHECK(film.size() == 1 + 4);
  CHECK(pair["viewer"] == "101");
  CHECK(pair["film"] == "503");
  double product = 0;
  for (int i = 0; i < 4; ++i) {
    product += viewers[0][fmt::format("query_tower_{}", i)].get<double>() *
               film[fmt::format("item_tower_{}", i)].get<double>();
  }
  CHECK(pair["prediction"].get<double>() == doctest::Approx(product).epsilon(1e-5));

  const std::string keys = R"( --set 'data.key=["viewer", "genre"]')";
  CHECK(rows_of("--layer item_tower --data films.csv" + keys).at(0)["genre"] == "g3");
  CHECK(contains(edl.mistake("predict job.toml --layer item_tower --data viewers.csv"), "`film`"));
  CHECK(contains(edl.mistake("predict job.toml --layer item_towr --data films.csv"),
                 "did you mean `item_tower`?"));
}

TEST_CASE("--layer gives any model's layer, after its activation") {
  Workspace edl;
  edl.write("viewings.csv", viewings());
  edl.write("job.toml", R"(
    model = { def = "din", params = "target=film;history=genre;width=8" }
    data = { train = "viewings.csv", predict = "viewings.csv", label = "stars" }
    train.epochs = 1)");
  edl.result("train job.toml");

  const std::string values = edl.run("predict job.toml --layer dense_1").out;
  CHECK(values.starts_with("dense_1_0,dense_1_1,"));
  CHECK(lines_of(values).size() == 1 + 600);
  CHECK(contains(values, ",0,"));
  CHECK_FALSE(contains(values, ",-"));
  edl.write("genres.csv", "genre\ng1\nNA\n");
  const auto places = lines_of(edl.run("predict job.toml --layer history --data genres.csv").out);
  REQUIRE(places.size() == 3);
  CHECK(places[1].find_first_not_of("0,") != std::string::npos);
  CHECK(places[2].find_first_not_of("0,") == std::string::npos);  // All padding.
  CHECK(
      contains(edl.mistake("export runs/job --layer dense_1 --output part.safetensors"), ".onnx"));
}

TEST_CASE("a warm start gives a tower a further column, which has no effect yet") {
  ViewingsWorkspace edl;
  const Json first = edl.result("train job.toml --run-dir first --set train.epochs=3");
  const Json second = edl.result(
      "train job.toml --init-from first --set train.max_steps=1 --set optimizer.learning_rate=1e-9 "
      "--set 'model.params=query=[viewer,age,stars];item=[film,genre,price];dim=4;embedding_dim=4;"
      "width=16'");
  CHECK(second["metrics"]["loss"].get<double>() ==
        doctest::Approx(first["metrics"]["loss"].get<double>()).epsilon(1e-5));
  CHECK(contains(edl.mistake("train job.toml --init-from first --set "
                             "'model.params=query=[viewer];item=[film,genre,price,age]'"),
                 "`age`"));
}

TEST_CASE("the items of a file that a resume adds are ranked too") {
  Workspace edl;
  edl.write("days/1.csv", viewings());
  edl.write("held.csv", viewings(50));
  edl.write("job.toml", R"(
    model = { def = "two_tower", params = "query=[viewer];item=[film];dim=4;width=8" }
    data = { train = "days", validation = "held.csv", ids = ["film"] }
    train.epochs = 1)");
  edl.result("train job.toml --run-dir run");
  edl.write("days/2.csv",
            "viewer,age,film,genre,price,stars\n100,20,900,g0,1,1\n101,21,901,g1,1,1\n");
  const Json resumed = edl.result("train job.toml --run-dir run --resume");

  const Finished evaluated = edl.run("evaluate --checkpoint run --json");
  CHECK(evaluated.json()["metrics"] == resumed["metrics"]);
  CHECK(contains(edl.run("evaluate --checkpoint run").err, "among 22 items"));
}

TEST_CASE(
    "an evaluation leaves out a user's items of any training file, unless users repeat items") {
  Workspace edl;
  edl.write("days/1.csv", "user,item\nann,a\nbob,a\nbob,b\ncy,a\ncy,b\ncy,c\n");
  edl.write("held.csv", "user,item\nann,c\n");
  edl.write("job.toml", R"(
    model = { def = "two_tower", params = "dim=4;width=8", metrics = ["hit_rate@1", "hit_rate@2"] }
    data = { train = "days", validation = "held.csv", ids = ["user", "item"] }
    train.epochs = 1)");
  const Finished first = edl.run("train job.toml --run-dir run");
  CHECK(contains(first.err, "without those that the same `user` had in training"));
  CHECK(contains(first.out, "(popularity scores 1.0000)"));
  CHECK(contains(edl.run("report run").out, "most popular items 1.0000"));
  const Json among_b_and_c = edl.result("evaluate --checkpoint run");
  CHECK(among_b_and_c["baseline"]["hit_rate@1"] == 0);
  CHECK(among_b_and_c["metrics"]["hit_rate@2"] == 1);

  edl.write("days/2.csv", "user,item\nann,b\ndan,a\n");
  const Json c_alone = edl.result("train job.toml --run-dir run --resume");
  CHECK(c_alone["baseline"]["hit_rate@1"] == 1);
  CHECK(c_alone["metrics"]["loss"] == 0);

  edl.write("days/3.csv", "user,item\nbob,a\ncy,b\n");
  CHECK(edl.result("train job.toml --run-dir run --resume")["baseline"]["hit_rate@2"] == 0);
  CHECK(contains(edl.run("evaluate --checkpoint run").err, "with those that a query had"));
}

TEST_CASE("a record of weight 0 makes its item neither popular nor one that the user had") {
  Workspace edl;
  edl.write("shown.csv",
            "user,item,clicked\nann,a,0\nbob,a,0\ncy,a,0\nann,b,0\nbob,b,1\ncy,b,1\n"
            "dan,c,1\n");
  edl.write("held.csv", "user,item,clicked\nann,c,1\n");
  edl.write("job.toml", R"(
    model = { def = "two_tower", params = "dim=4;width=8", metrics = ["hit_rate@1", "hit_rate@2"] }
    data = { train = "shown.csv", validation = "held.csv", weight = "clicked", ids = ["user", "item"] }
    train.epochs = 1)");
  const Json baseline = edl.result("train job.toml")["baseline"];
  CHECK(baseline["hit_rate@1"] == 0);
  CHECK(baseline["hit_rate@2"] == 1);
}

TEST_CASE("a mistake in a retrieval job names its key, before any run starts") {
  ViewingsWorkspace edl;
  const auto check_mistake = [&](const std::string& setting, const std::string& key,
                                 const std::string& words) {
    const Json error = edl.run(fmt::format("train job.toml --json --set '{}'", setting)).json();
    CHECK_MESSAGE(error["error"]["key"] == key, error.dump());
    CHECK_MESSAGE(contains(error.dump(), words), error.dump());
  };
  check_mistake("data.label=stars", "data.label", "label");
  check_mistake("model.metrics=recall@5", "data.group", "recall@5");
  check_mistake("model.metrics=auc", "model.metrics", "does not suit retrieval");
  check_mistake("model.loss=squared_error", "model.loss", "in_batch_softmax");
  check_mistake("train.minibatch_size=1", "train.minibatch_size", "negatives");
  check_mistake("data.categorical=stars", "data.categorical", "neither tower");
  check_mistake("data.ignore=genre", "model.params", "`genre`");
  check_mistake("model.params=query=[veiwer];item=[film]", "model.params", "`viewer`");
  check_mistake("model.params=query=[viewer,genre];item=[film,genre]", "model.params", "both");
  edl.write("viewings.csv", "viewer,age,film,genre,price,label\n1,20,2,a,1,0\n2,30,3,b,2,1\n");
  check_mistake("data.validation_fraction=0.5", "data.train", "data.weight");
  CHECK_FALSE(edl.exists("runs"));
}

TEST_CASE("a graph whose tower sees the other's columns is refused") {
  ViewingsWorkspace edl;
  edl.write("leaky.toml", R"(
    data = { query = ["viewer"], item = ["film"] }
    layer = [
      { type = "embedding", dim = 2 }, { name = "query_tower", type = "flatten" },
      { type = "embedding", dim = 4, tower = "item" }, { name = "item_tower", type = "flatten" },
      { type = "dot", input = ["query_tower", "item_tower"] },
    ])");
  edl.write("job.toml", R"(
    model = { def = "leaky", zoo = "leaky.toml" }
    data.train = "viewings.csv")");
  CHECK(contains(edl.mistake("train job.toml"), "`query_tower` depends on `film`"));
}

}  // namespace
}  // namespace edl::test
