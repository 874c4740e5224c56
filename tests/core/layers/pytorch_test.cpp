#include <doctest/doctest.h>

#include "tests/support/model_harness.h"
#include "tests/support/reference_table.h"

namespace edl::test {
namespace {

TEST_CASE("each layer gives what PyTorch's gives, from weights in PyTorch's layout") {
  const config::Node reference = read_reference_table("layers.toml");
  REQUIRE(reference.children.size() > 20);
  for (const config::Node& example : reference.children) {
    const Shape shape = integers_of(*example.find("shape"));
    const Schema schema = schema_of({{"numeric", {element_count(shape)}}}, 0, 0);
    const std::string graph =
        R"(layer = [{name = "x", type = "reshape", shape = )" + shape_text(shape) +
        R"(}, {name = "layer", )" + example.name +
        R"(}, {type = "flatten"}, {name = "head", type = "dense", units = 1, bias = false}])";
    ModelHarness harness(model_of_graph(graph, schema), random_minibatch(schema, 4));
    for (const TensorSpec& tensor : harness.model.layout().tensors) {
      std::vector<float> stored = random_floats(RandomKey().with(tensor.name), tensor.size());
      if (tensor.name.ends_with("running_var")) {
        for (float& value : stored) value = std::abs(value);
      }
      from_stored_layout(tensor, stored, harness.part(harness.weights, tensor.name));
    }

    CHECK_MESSAGE(relative_error(harness.infer(), floats_of(*example.find("outputs"))) < 2e-5,
                  example.name);
  }
}

}  // namespace
}  // namespace edl::test
