#include <fmt/core.h>

#include "tests/e2e/harness.h"

namespace edl::test {
namespace {

/// A job that trains on four minibatches.
std::string zoo_job(const std::string& def, const std::string& params = "", int minibatch = 4) {
  return fmt::format(R"(
    model = {{ def = "{0}", params = '{1}' }}
    data = {{ train = "synthetic:{2}", validation = "synthetic:{3}", predict = "synthetic:3" }}
    train = {{ minibatch_size = {3} }})",
                     def, params, 4 * minibatch, minibatch);
}

void check_model_runs(const std::string& job, int64_t parameters,
                      const std::string& settings = "") {
  INFO(job);
  for (const std::string mode : {"sync", "async"}) {
    Workspace workspace;
    workspace.write("job.toml", job);
    const std::string options =
        fmt::format(" job.toml --set cluster.servers=2 --set train.mode={} {}", mode, settings);

    const Json trained = workspace.result("train" + options);
    CHECK(trained["model_version"] == (mode == "sync" ? 2 : 4));
    CHECK(trained["metrics"]["loss"].is_number());
    CHECK(workspace.result("evaluate" + options)["metrics"] == trained["metrics"]);
    CHECK(lines_of(workspace.run("predict" + options).out).size() == 1 + 3);
    CHECK(workspace.result("checkpoint inspect runs/job/latest")["parameters"] == parameters);
  }
}

TEST_CASE("the models for tables train, evaluate and predict in both modes with 2 servers") {
  check_model_runs(zoo_job("test_module.custom_model"), 2);
  check_model_runs(zoo_job("mlp"), 89'857);
  check_model_runs(zoo_job("wide_deep"), 89'857);
  check_model_runs(zoo_job("deepfm"), 63'361);
  check_model_runs(zoo_job("two_tower"), 2 * ((33 * 128) + (129 * 32)));
  check_model_runs(zoo_job("dcn"), 89'857 + (2 * 221 * 222) + 221);
  check_model_runs(zoo_job("deepfm_functional_api.custom_model",
                           "input_dim=5383;embedding_dim=4;input_length=10;fc_unit=4"),
                   27'084);
}

TEST_CASE("the models for small images train, evaluate and predict in both modes with 2 servers") {
  check_model_runs(zoo_job("mnist"), 111'114);
  check_model_runs(zoo_job("mnist_subclass.CustomModel"), 111'114);
  check_model_runs(zoo_job("cifar10"), 308'394);
  check_model_runs(zoo_job("cifar10_subclass.CustomModel"), 308'394);
}

TEST_CASE("resnet50 trains, evaluates and predicts in both modes with 2 servers") {
  check_model_runs(zoo_job("resnet50_subclass.CustomModel", R"(num_classes=10;dtype="float32")", 1),
                   23'528'522);
}

TEST_CASE("the two spellings of a model train to the same digest") {
  Workspace workspace;
  const auto digest_of = [&](const std::string& def) {
    workspace.write("job.toml", zoo_job(def));
    return workspace.result("train job.toml")["weights_digest"];
  };
  CHECK(digest_of("mnist") == digest_of("mnist_subclass"));
  CHECK(digest_of("cifar10") == digest_of("cifar10_subclass"));
}

TEST_CASE("edl models lists the models, and shows one with its params and layers") {
  Workspace workspace;
  CHECK(lines_of(workspace.run("models").out).size() == 15);
  CHECK(workspace.result("models --zoo " + checkout_path("examples/graph"))["models"][0]["name"] ==
        "two_branches");

  const std::string text = workspace.run("models mnist").out;
  for (const char* part : {"dropout  0.25", "[24, 24, 64]", "111,114 parameters"})
    CHECK(contains(text, part));
  CHECK(workspace.result("models resnet50 --params num_classes=1000")["parameters"] == 25'557'032);
  CHECK(contains(workspace.mistake("models mnst"), "did you mean `mnist`?"));
}

TEST_CASE("a mistake about a model is named, with the choices, before any run starts") {
  Workspace workspace;
  workspace.write("job.toml", zoo_job("mlp"));
  const auto check_mistake = [&](const std::string& settings,
                                 const std::vector<std::string>& parts) {
    const std::string text = workspace.mistake("train job.toml " + settings);
    for (const std::string& part : parts) CHECK_MESSAGE(contains(text, part), text);
  };
  check_mistake("--set model.def=transformer", {"unknown model `transformer`", "`wide_deep`"});
  check_mistake("--set model.params=depth=3", {"no param `depth`", "`hidden`, `embedding_dim`"});
  check_mistake("--set model.loss=hinge", {"unknown loss `hinge`", "`sigmoid_cross_entropy`"});
  check_mistake("--set model.freeze=fc.*", {"`fc.*`", "`dense_1.weight`"});

  workspace.write("table.csv", "x,label\n0.5,0\n1.5,1\n");
  check_mistake("--set model.def=mnist --set data.train=table.csv", {"image"});

  workspace.write("ids.libsvm", "0 1:1 2:1\n1 3:1 50:1\n");
  check_mistake(
      "--set model.def=deepfm_functional_api --set data.train=ids.libsvm "
      "--set 'model.params=input_dim=50;input_length=2'",
      {"ids.libsvm:2", "input_dim"});
  CHECK_FALSE(workspace.exists("runs"));

  workspace.result("train job.toml --run-dir wide");
  workspace.result("export wide --output wide.safetensors");
  check_mistake("--init-from wide.safetensors --set model.params=hidden=[64,128]",
                {"dense_1.weight", "[256, 221]", "[64, 221]"});
}

}  // namespace
}  // namespace edl::test
