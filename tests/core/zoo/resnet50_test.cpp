#include <cstdlib>

#include <doctest/doctest.h>

#include "core/checkpoint/safetensors.h"
#include "core/model/needs.h"
#include "tests/support/model_harness.h"
#include "tests/support/reference_table.h"

namespace edl::test {
namespace {

/// The `model.safetensors` of timm/resnet50.a1_in1k, which tests/reference/resnet50.py downloads.
const char* published_weights() {
  return std::getenv("EDL_TEST_RESNET50");  // NOLINT(concurrency-mt-unsafe): nothing sets it.
}

TEST_CASE("resnet50 with the published weights gives timm's logits" *
          doctest::skip(published_weights() == nullptr)) {
  const ModelDefinition definition = definition_of("resnet50", "num_classes=1000");
  const Schema schema = example_schema(definition.needs());
  ModelHarness harness(definition.build(schema), random_minibatch(schema, 2));
  const std::unique_ptr<FileSystem> disk = make_disk_file_system();
  const SafetensorsReader file(*disk, published_weights());
  for (const TensorSpec& tensor : harness.model.layout().tensors) {
    const TensorEntry* entry = file.find(tensor.name);
    REQUIRE_MESSAGE((entry != nullptr && entry->shape == tensor.shape), tensor.name);
    from_stored_layout(tensor, file.read_floats(*entry, 0, tensor.size()),
                       harness.part(harness.weights, tensor.name));
  }

  const std::vector<float> probabilities = harness.infer();

  std::vector<float> logits;
  for (size_t i = 0; i < probabilities.size(); i += 10)
    logits.push_back(std::log(probabilities[i]));
  const config::Node reference = read_reference_table("resnet50.toml");
  CHECK(relative_error(logits, floats_of(*reference.children.at(0).find("every_tenth"))) < 2e-5);
}

}  // namespace
}  // namespace edl::test
