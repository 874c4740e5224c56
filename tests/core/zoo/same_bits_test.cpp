// The digests are constants, so that every machine that runs the tests checks them against the one
// that wrote them. A change of arithmetic changes them on purpose: then take the new ones.
#include <map>

#include <doctest/doctest.h>

#include "core/base/file_system.h"
#include "core/base/hash.h"
#include "core/model/needs.h"
#include "core/tensor/instruction_set.h"
#include "core/zoo/built_in.h"
#include "core/zoo/model_template.h"
#include "tests/support/model_harness.h"

namespace edl::test {
namespace {

/// Of two steps' gradients, the second a short one, and then the predictions.
std::string digest_of_steps(const Model& model, int64_t records, int threads) {
  const Schema& schema = model.graph().schema;
  ModelHarness harness(model, random_minibatch(schema, records), threads);
  Hasher hasher;
  for (const int64_t step : {1, 2}) {
    harness.train(step);
    hasher.add(std::as_bytes(std::span<const float>(harness.all_gradients())));
    for (size_t i = 0; i < harness.weights.size(); ++i) {
      harness.weights[i] -= 1e-4F * harness.gradients[i];
    }
    harness.minibatch = random_minibatch(schema, (records / 3) + 1, step);
    harness.fetch_rows();
  }
  hasher.add(std::as_bytes(std::span<const float>(harness.infer())));
  return hasher.hex().substr(0, 16);
}

void check_digest(const Model& model, int64_t records, const std::string& expected) {
  const InstructionSet usual = instruction_set();
  for (const InstructionSet set : {InstructionSet::avx2, widest_instruction_set()}) {
    use_instruction_set(set);
    for (const int threads : {1, 2, 3, 7}) {
      CHECK_MESSAGE(digest_of_steps(model, records, threads) == expected, threads, " threads");
    }
  }
  use_instruction_set(usual);
}

TEST_CASE("every built-in model gives its digest with any threads and instruction set") {
  std::map<std::string, std::string> digests = {
      {"tabular", "561d579fce815fed"},   {"linear", "2809d7a268171e1e"},
      {"mlp", "7bce0e482d2bc88b"},       {"wide_deep", "1f23f741d01b722f"},
      {"deepfm", "ccdd56da383b2fd9"},    {"dcn", "b81a29d0f0f4d563"},
      {"din", "d55aa9e6edd9cc81"},       {"mmoe", "d0a295abcc50356d"},
      {"mnist", "00526f5cba482910"},     {"mnist_subclass", "00526f5cba482910"},
      {"cifar10", "07ecb1b93ff529a9"},   {"cifar10_subclass", "07ecb1b93ff529a9"},
      {"resnet50", "f89a421d0495ee4d"},  {"deepfm_functional_api", "f1b1e596f1d0bf56"},
      {"two_tower", "11787980e96e7155"},
  };
  for (const ModelTemplate& model : built_in_models()) {
    INFO(model.name);
    const ModelDefinition definition = definition_of(model.name);
    Schema schema = example_schema(definition.needs());
    int64_t records = definition.needs().image_shape.empty() ? 300 : 11;
    if (model.name == "resnet50") {
      schema.dense[0].shape = {40, 36, 3};
      records = 3;
    }
    check_digest(definition.build(schema), records, digests[model.name]);
  }
}

TEST_CASE("mmoe gives its digest for several tasks with any threads and instruction set") {
  Schema schema = schema_of({{"numeric", {13}}}, 26);
  schema.targets = {
      {.name = "click", .task = Task::binary, .classes = {"0", "1"}, .task_name = "click"},
      {.name = "price", .task_name = "price", .weight = 0.5}};
  check_digest(definition_of("mmoe").build(schema), 300, "532b5d6816c1e3fa");
}

TEST_CASE("a graph of every layer gives its digest with any threads and instruction set") {
  const std::string graph = make_disk_file_system()->read_text("tests/ecosystem/every_layer.toml");
  check_digest(model_of_graph(graph, schema_of({{"image", {6, 8, 3}}}, 2)), 200,
               "4679687c70d9a340");
}

}  // namespace
}  // namespace edl::test
