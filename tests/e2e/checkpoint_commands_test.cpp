// `edl checkpoint` and `edl export`.
#include "tests/e2e/clicks.h"

namespace edl::test {
namespace {

constexpr const char* every_four_steps = "--set checkpoint.every_steps=4 --set checkpoint.keep=0";

TEST_CASE("inspect shows what training reported, with tensors and tables") {
  ClicksWorkspace w;
  const Json trained = w.result("train job.toml");
  const Json inspected = w.inspect("runs/job/latest");
  CHECK(inspected.at("format_version") == 2);
  CHECK(inspected.at("model_version") == 10);
  CHECK(inspected.at("weights_digest") == trained.at("weights_digest"));
  CHECK(inspected.at("metrics") == trained.at("metrics"));
  CHECK(inspected.at("parameters") > 0);
  CHECK(inspected.at("tensors").at(0).at("dtype") == "F32");
  const Json& table = inspected.at("tables").at(0);
  const int64_t row_bytes = 16 + (table.at("dim").get<int64_t>() * 3 * 4);
  CHECK(table.at("bytes") == table.at("rows").get<int64_t>() * row_bytes);
  CHECK(w.inspect("runs/job") == inspected);

  const std::string text = w.run("checkpoint inspect runs/job/001/checkpoints/version-10/").out;
  CHECK(contains(text, trained.at("weights_digest").get<std::string>()));
  CHECK(contains(text, "dense_1.weight"));
}

TEST_CASE("list shows each version, and marks the best and a damaged one") {
  ClicksWorkspace w;
  w.train("run", every_four_steps);
  w.write("run/checkpoints/version-4/model.safetensors", "cut");
  const Json listed = w.result("checkpoint list run").at("checkpoints");
  REQUIRE(listed.size() == 3);
  CHECK(listed[0].at("model_version") == 4);
  CHECK(contains(listed[0].at("fault").get<std::string>(), "model.safetensors` is damaged"));
  CHECK(listed[1].at("metrics").empty());
  CHECK(listed[2].at("best") == true);
  CHECK(listed[2].at("metrics").contains("auc"));
  CHECK(lines_of(w.run("checkpoint list run").out).size() == 4);
}

TEST_CASE("verify passes a whole run, and names a flipped bit with status 1") {
  ClicksWorkspace w;
  w.train("run", every_four_steps);
  CHECK(w.result("checkpoint verify run").at("checkpoints").size() == 3);

  w.flip_last_bit("run/checkpoints/version-8/optimizer.safetensors");
  const Finished verified = w.run("checkpoint verify run");
  CHECK(verified.status == 1);
  CHECK(contains(verified.out, "version-8/optimizer.safetensors` is damaged"));
  const Json json = w.run("checkpoint verify run --json").json();
  CHECK(json.at("error").at("message") == "1 of 3 checkpoints did not verify");
  CHECK(json.at("checkpoints").at(1).at("ok") == false);
  CHECK(w.run("checkpoint verify run/checkpoints/version-4 run/checkpoints/version-10").status ==
        0);
}

TEST_CASE("an export holds the chosen version, and diff tells versions apart with status 1") {
  ClicksWorkspace w;
  w.train("run", every_four_steps);
  const Json exported = w.result("export run --model-version 4 --output four.safetensors");
  CHECK(exported.at("bytes") == w.read("four.safetensors").size());
  CHECK(w.inspect("four.safetensors").at("weights_digest") ==
        w.inspect("run --model-version 4").at("weights_digest"));
  CHECK(w.result("checkpoint diff four.safetensors run/checkpoints/version-4").at("identical") ==
        true);
  CHECK(w.result("export run --best --output best.safetensors").at("model_version") == 10);

  const Finished differs = w.run("checkpoint diff four.safetensors run");
  CHECK(differs.status == 1);
  CHECK(contains(differs.out, "dense_1.weight"));
  CHECK(contains(differs.out, "common rows changed"));
}

TEST_CASE("a refused export says why, and leaves every file as it was") {
  ClicksWorkspace w;
  w.train("run", every_four_steps);
  w.write("out/model.safetensors", "earlier");
  const std::string output = " --output out/model.safetensors";
  CHECK(contains(w.mistake("export run --output out/model.pb"), "`.onnx` or `.safetensors`"));
  CHECK(contains(w.mistake("export run --output no/model.safetensors"), "cannot write"));
  CHECK(contains(w.mistake("export run --model-version 5" + output), "exist are 4, 8, 10"));
  CHECK(contains(w.mistake("export nowhere" + output), "`nowhere` does not exist"));
  CHECK(contains(w.mistake("export run --output run/checkpoints/version-4/model.safetensors"),
                 "lies inside a checkpoint"));
  w.flip_last_bit(w.part_of("run/checkpoints/version-8"));
  CHECK(contains(w.mistake("export run --model-version 8" + output), "is damaged"));

  CHECK(w.list("out") == std::vector<std::string>{"model.safetensors"});
  CHECK(w.read("out/model.safetensors") == "earlier");
}

TEST_CASE("a path that is no checkpoint is a mistake for every command") {
  ClicksWorkspace w;
  for (const std::string command : {"inspect", "list", "verify", "diff ."}) {
    CHECK(contains(w.mistake("checkpoint " + command + " ."), "holds no checkpoint"));
  }
  CHECK(contains(w.mistake("checkpoint inspect train.csv"), "is not a valid safetensors file"));
}

}  // namespace
}  // namespace edl::test
