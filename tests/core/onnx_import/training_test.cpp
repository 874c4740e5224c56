#include <doctest/doctest.h>

#include "core/base/hash.h"
#include "core/tensor/instruction_set.h"
#include "tests/core/onnx_import/imported_model.h"
#include "tests/support/mistake.h"
#include "tests/support/reference_table.h"

namespace edl::test {
namespace {

/// The weights after ten steps, which every machine must reach bit for bit.
const std::map<std::string, std::string> imported_digests = {
    {"assorted", "917251131bdd0fcbff2bb95d964b46a7"},
    {"clicks", "8a0ef0cbce20423bc65079b87155ad64"},
    {"encoder", "192d34f5291379f18d40977f5da75506"},
    {"mobilenet", "c16e8c0501d209542dd40259dc66f631"},
    {"recurrent", "cf62aa8cbf6c9685c73b91b0bad512dc"},
    {"resnet", "8b1c2bba981d0568dcee158eb46bb446"},
};

/// The error is measured against how far PyTorch moved each tensor, so that none can pass by
/// standing still.
void check_against_pytorch(const std::string& name, const std::string& exporter,
                           const ImportOptions& options = {}) {
  static const config::Node reference = read_reference_table("imported.toml");
  const OnnxModel model = stored_model(name + exporter);
  const auto trained = ImportedModel(model, options).train();
  const std::vector<config::Node>& tensors = reference.find(name)->children;
  CHECK(trained.size() == tensors.size());
  for (const config::Node& tensor : tensors) {
    INFO(name, exporter, " ", tensor.name);
    const std::vector<float> expected = floats_of(tensor);
    const std::vector<float> first = model.values(tensor.name).value();
    const std::vector<float>& actual = trained.at(tensor.name);
    REQUIRE(actual.size() == expected.size());
    float moved = 0;
    for (size_t i = 0; i < expected.size(); ++i)
      moved = std::max(moved, std::abs(expected[i] - first[i]));
    for (size_t i = 0; i < expected.size(); ++i) {
      REQUIRE(std::abs(actual[i] - expected[i]) <= (2e-4 * moved) + 5e-7);
    }
  }
}

std::string digest_after_training(const OnnxModel& model, int threads) {
  Hasher hasher;
  for (const auto& [name, values] : ImportedModel(model, {threads}).train())
    hasher.add(std::as_bytes(std::span(values)));
  return hasher.hex();
}

std::string training_errors(const std::string& name, const std::vector<std::string>& freeze = {}) {
  return mistake_in([&] { stored_model(name).training_problems(freeze).throw_if_errors(); });
}

}  // namespace

TEST_CASE("models from either exporter have PyTorch's weights after ten steps") {
  for (const auto& [name, digest] : imported_digests) {
    for (const char* exporter : {"", "_older"}) {
      check_against_pytorch(name, exporter);
      CHECK(training_errors(name + exporter) == "no error");
    }
  }
}

TEST_CASE("imported embeddings train as tables as they do in PyTorch") {
  const ImportOptions options{.tables = {"items", "bag.weight"}};
  CHECK(ImportedModel(stored_model("clicks"), options).graph().layout.tables.size() == 2);
  check_against_pytorch("clicks", "", options);
  check_against_pytorch("clicks", "_older", options);
  CHECK(contains(mistake_in([] { ImportedModel(stored_model("clicks"), {.tables = {"out*"}}); }),
                 "matches no embedding"));
}

TEST_CASE("an imported model trains to the same bits with any threads and instruction set") {
  const InstructionSet usual = instruction_set();
  for (const auto& [name, digest] : imported_digests) {
    const OnnxModel model = stored_model(name);
    for (const InstructionSet set : {InstructionSet::avx2, widest_instruction_set()}) {
      use_instruction_set(set);
      for (const int threads : {1, 2, 3, 7}) {
        INFO(name, " with ", threads, " threads");
        CHECK(digest_after_training(model, threads) == digest);
      }
    }
  }
  use_instruction_set(usual);
}

TEST_CASE("a frozen BatchNorm of an imported model keeps its statistics") {
  const OnnxModel model = stored_model("resnet");
  const auto trained = ImportedModel(model, {.freeze = {"1.*"}}).train();
  CHECK(trained.at("1.weight") == model.values("1.weight"));
  CHECK(ImportedModel(model, {.freeze = {"1.*"}}).step(0, 8) != ImportedModel(model).step(0, 8));
}

TEST_CASE("dropout in each of its forms is random in training and absent from predictions") {
  const config::Node reference = read_reference_table("imported.toml");
  const OnnxModel model = stored_model("shared_default");
  CHECK(relative_error(ImportedModel(model).first_logits(),
                       floats_of(*reference.find("shared")->find("logits"))) < 1e-5);
  CHECK(ImportedModel(model).step(0, 8, 1) == ImportedModel(model).step(0, 8, 1));
  CHECK(ImportedModel(model).step(0, 8, 1) != ImportedModel(model).step(0, 8, 2));
}

TEST_CASE("an export that folded BatchNorm away is refused with the call that works") {
  for (const char* name : {"resnet_default", "resnet_older_default"}) {
    CHECK(contains(training_errors(name), "folded BatchNorm"));
    CHECK(contains(training_errors(name), "optimize=False"));
  }
}

TEST_CASE("folded layers that are frozen need no new export") {
  CHECK(training_errors("resnet_default", {"[0-5].*"}) == "no error");
  CHECK(training_errors("resnet_older_default", {"onnx::Conv*"}) == "no error");
  CHECK(contains(training_errors("resnet_default", {"[0-4].*"}), "folded BatchNorm"));
}

TEST_CASE("an export that tied equal weights is refused") {
  for (const char* name : {"encoder_default", "encoder_older_default"}) {
    CHECK(contains(training_errors(name), "tied weights"));
  }
}

TEST_CASE("a default export that only shares weights on purpose may train") {
  CHECK(training_errors("shared_older_default") == "no error");
}

TEST_CASE("a batch size that the export fixed is refused with the call that works") {
  const std::string error = mistake_in([] { ImportedModel(stored_model("fixed_batch")); });
  CHECK(contains(error, "exactly 2 records"));
  CHECK(contains(error, "dynamic_shapes"));
}

TEST_CASE("buffers are kept for the export, and are not weights") {
  for (const char* name : {"encoder", "encoder_older"}) {
    const OnnxModel model = OnnxModel::parse(stored_model(name).serialize(), "net.onnx");
    REQUIRE(model.buffers().size() == 1);
    CHECK(model.buffers()[0].name == "places");
    CHECK(model.buffers()[0].bytes.size() == 6 * 8 * sizeof(float));
    CHECK(model.omitted_state_dict_names().empty());
    CHECK_FALSE(model.values("out.weight"));
  }
}

TEST_CASE("an imported model has a layer for each module, and PyTorch's initializers") {
  for (const char* name : {"resnet", "resnet_older"}) {
    const ImportedModel imported(stored_model(name));
    const Graph& graph = imported.graph();
    const auto layer = std::ranges::find(graph.layers, "5.downsample.0", &GraphLayer::name);
    REQUIRE(layer != graph.layers.end());
    REQUIRE(layer->tensors.size() == 1);
    CHECK(graph.layout.tensors[layer->tensors[0]].initializer.scale == 0.5F);
  }
}

}  // namespace edl::test
