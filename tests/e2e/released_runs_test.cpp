// Runs that users have stored must keep working. Each folder of tests/e2e/released holds a job, its
// data, the run that release 0.1.0 made of it, and what that release computed from the run. Never
// regenerate one: a later release adds folders of its own.
#include <filesystem>
#include <functional>

#include <fmt/core.h>

#include "tests/e2e/harness.h"

namespace edl::test {
namespace {

class ReleasedRun : public Workspace {
 public:
  explicit ReleasedRun(const std::filesystem::path& folder) {
    using Options = std::filesystem::copy_options;
    std::filesystem::copy(folder, path(), Options::recursive | Options::copy_symlinks);
    expected_ = Json::parse(read("expected.json"));
  }

  [[nodiscard]] const Json& expected(const std::string& key) const { return expected_.at(key); }
  [[nodiscard]] std::string data() const { return expected("data"); }

  /// `choice` holds the arguments that choose a checkpoint, and `stored` names a file of
  /// predictions.
  void check_predictions(const std::string& choice, const std::string& stored) {
    result(fmt::format("predict {} --data {} --output now.jsonl", choice, data()));
    const std::vector<std::string> now = lines_of(read("now.jsonl"));
    const std::vector<std::string> then = lines_of(read(stored));
    REQUIRE(now.size() == then.size());
    for (size_t row = 0; row < now.size(); ++row) {
      check_fields(Json::parse(now[row]), Json::parse(then[row]));
    }
  }

  /// Compares numbers loosely, since another build or CPU may round differently.
  static void check_fields(const Json& now, const Json& then) {
    for (const auto& field : then.items()) {
      CAPTURE(field.key());
      const Json& value = now.at(field.key());
      if (field.value().is_number()) {
        CHECK(value.get<double>() == doctest::Approx(field.value().get<double>()).epsilon(1e-4));
      } else if (field.key() == "file") {  // An image's path has the old data folder as its prefix.
        const std::string path = field.value();
        CHECK(value.get<std::string>().ends_with(path.substr(path.find("/new/"))));
      } else {
        CHECK(value == field.value());
      }
    }
  }

 private:
  Json expected_;
};

void with_each_released_run(const std::function<void(ReleasedRun&)>& check) {
  int runs = 0;
  for (const auto& entry :
       std::filesystem::directory_iterator(checkout_path("tests/e2e/released"))) {
    const std::string name = entry.path().filename();
    CAPTURE(name);
    ReleasedRun run(entry.path());
    check(run);
    ++runs;
  }
  CHECK(runs >= 6);
}

TEST_CASE("a released run is found from its job, and evaluates and predicts as it did") {
  with_each_released_run([](ReleasedRun& run) {
    const Json scored = run.result("evaluate job.toml --data " + run.data());
    CHECK(scored.at("model_version") == run.expected("result_version"));
    ReleasedRun::check_fields(scored.at("metrics"), run.expected("metrics"));
    run.check_predictions("job.toml", "predictions.jsonl");
    run.check_predictions("--checkpoint runs/job", "predictions.jsonl");
  });
}

TEST_CASE("a released run exports the weights that it was saved with") {
  with_each_released_run([](ReleasedRun& run) {
    run.result("export runs/job --output model.safetensors");
    CHECK(run.result("checkpoint inspect model.safetensors").at("weights_digest") ==
          run.expected("weights_digest"));
    CHECK(run.result("export runs/job --output model.onnx").at("weights_digest") ==
          run.expected("weights_digest"));
  });
}

TEST_CASE("a released run resumes from its own job file, and trains on as that release did") {
  with_each_released_run([](ReleasedRun& run) {
    CHECK(run.result("train job.toml --resume").at("model_version") ==
          run.expected("last_version"));

    const Json resumed =
        run.result("train job.toml --resume " + run.expected("longer").get<std::string>());
    CHECK(resumed.at("start_version") == run.expected("last_version"));
    CHECK(resumed.at("model_version") == run.expected("resumed_version"));
    run.check_predictions(
        fmt::format("job.toml --model-version {}", run.expected("resumed_version").get<int64_t>()),
        "resumed_predictions.jsonl");
  });
}

TEST_CASE("a new run starts from a released run's weights and features") {
  with_each_released_run([](ReleasedRun& run) {
    // The one step is too small to change the predictions of the starting weights.
    run.result(
        "train job.toml --init-from runs/job --run-dir warm --set train.max_steps=1 "
        "--set optimizer.learning_rate=1e-12" +
        std::string(run.exists("tiny.toml") ? " --set 'model.freeze=[\"batch_norm*\"]'" : ""));
    run.check_predictions("--checkpoint warm", "predictions.jsonl");
  });
}

}  // namespace
}  // namespace edl::test
