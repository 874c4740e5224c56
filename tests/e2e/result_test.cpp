// Which checkpoint a run stands for.
#include <csignal>
#include <filesystem>

#include "tests/e2e/sample_jobs.h"

namespace edl::test {
namespace {

/// A workspace whose job overfits a small table, and so stops early.
struct OverfitWorkspace : Workspace {
  OverfitWorkspace() {
    using Options = std::filesystem::copy_options;
    std::filesystem::copy(checkout_path("tests/e2e/released/early_stopped"), path(),
                          Options::recursive | Options::copy_symlinks);
  }

  Json version_from(const std::string& line) { return result(line).at("model_version"); }
};

TEST_CASE("train reports the metrics and the digest of the best when the job has patience") {
  OverfitWorkspace w;
  const Json trained = w.result("train job.toml --run-dir run");
  REQUIRE(trained.at("best_version") < trained.at("model_version"));

  const Json best = w.result("checkpoint inspect run --best");
  CHECK(trained.at("result_version") == best.at("model_version"));
  CHECK(trained.at("metrics") == best.at("metrics"));
  CHECK(trained.at("weights_digest") == best.at("weights_digest"));
  const std::string text = w.run("train job.toml --run-dir run --resume").out;
  CHECK(contains(text, "result version"));
  CHECK(contains(text, best.at("weights_digest").get<std::string>()));
}

TEST_CASE("every command takes the best of a run with patience, and the newest with --last") {
  OverfitWorkspace w;
  const Json expected = Json::parse(w.read("expected.json"));
  for (const std::string line :
       {"evaluate job.toml", "predict job.toml --data new.csv --output p.csv",
        "export runs/job --output m.safetensors", "checkpoint inspect runs/job/latest"}) {
    CAPTURE(line);
    CHECK(w.version_from(line) == expected.at("result_version"));
    CHECK(w.version_from(line + " --last") == expected.at("last_version"));
    CHECK(contains(w.mistake(line + " --last --best"), "give one of them"));
  }
  const std::string best = "runs/job/001/checkpoints/version-" + expected["result_version"].dump();
  CHECK(w.run("checkpoint diff runs/job " + best).status == 0);
  CHECK(w.run("checkpoint diff --last runs/job " + best).status == 1);

  w.result("train job.toml --init-from runs/job --run-dir warm --set train.max_steps=1");
  CHECK(contains(w.read("warm/job.toml"), best + '"'));

  const std::string page = w.run("report runs/job").out;
  CHECK(contains(page, expected["result_version"].dump() + " (best of "));
  CHECK(contains(page, expected["weights_digest"].get<std::string>().substr(0, 12)));
}

TEST_CASE("a run without patience has its last checkpoint as its result, though it is not best") {
  OverfitWorkspace w;
  std::string job = w.read("job.toml");
  w.write("job.toml", job.erase(job.find("patience = 6"), std::string("patience = 6").size()));
  const Json trained = w.result("train job.toml --set train.epochs=20");
  REQUIRE(trained.at("best_version") < trained.at("model_version"));

  CHECK(trained.at("result_version") == trained.at("model_version"));
  CHECK(w.version_from("evaluate job.toml") == trained.at("model_version"));
}

TEST_CASE("a missing best checkpoint is an error, and the overfitted last one is not used") {
  OverfitWorkspace w;
  const Json expected = Json::parse(w.read("expected.json"));
  std::filesystem::remove_all(
      w.path("runs/job/001/checkpoints/version-" + expected["result_version"].dump()));

  CHECK(contains(w.mistake("evaluate job.toml"), "`--last`"));
}

TEST_CASE("an earlier checkpoint is exported in place of a damaged last one only by choice") {
  SampleWorkspace edl;
  edl.result("train job.toml --run-dir run --set checkpoint.every_steps=2");
  edl.write("run/checkpoints/version-4/model.safetensors", "cut");
  const std::string line = "export run --output m.safetensors";

  CHECK(contains(edl.mistake(line), "the last checkpoint of `run` is damaged"));
  CHECK(edl.result(line + " --last").at("model_version") == 2);
}

TEST_CASE("an unfinished run is exported only by choice, and fails status --require finished") {
  SampleWorkspace edl;
  Running train = edl.start("train job.toml --run-dir run --set train.epochs=1000000 --json");
  train.run_until([&] { return !edl.events("run", "checkpoint").empty(); });
  const std::string line = "export run --output m.safetensors";
  CHECK(contains(edl.mistake(line), "did not finish"));
  CHECK(edl.run("status run --require finished").status == 3);
  SUBCASE("stopped") { train.signal(SIGTERM); }
  SUBCASE("killed") { train.signal(SIGKILL); }
  train.wait();

  CHECK(contains(edl.mistake(line), "did not finish"));
  const Finished status = edl.run("status run --require finished --json");
  CHECK(status.status == 3);
  CHECK(status.json().at("error").at("code") == "requirement_not_met");
  const Json chosen = edl.result(line + " --last");
  edl.result("export " + chosen.at("checkpoint").get<std::string>() + " --output m.safetensors");

  edl.result("train job.toml --run-dir done");
  CHECK(edl.run("status done --require finished").status == 0);
  CHECK(contains(edl.mistake("status done --require over"), "--require finished"));
}

}  // namespace
}  // namespace edl::test
