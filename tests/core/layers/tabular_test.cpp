#include <doctest/doctest.h>

#include "tests/support/model_harness.h"

namespace edl::test {
namespace {

/// A regression on `numbers`, whose `layers` give one number.
ModelHarness harness_on(const DenseField& field, const std::string& layers,
                        const std::vector<float>& numbers) {
  const Schema schema = schema_of({field}, 0, 0);
  Minibatch minibatch = random_minibatch(schema, std::ssize(numbers) / field.shape[0]);
  minibatch.dense[0].values = numbers;
  return {model_of_graph("layer = [" + layers + "]", schema), minibatch};
}

void set_stored(ModelHarness& harness, const std::string& name, const std::vector<float>& values) {
  REQUIRE(harness.spec_of(name).size() == std::ssize(values));
  from_stored_layout(harness.spec_of(name), values, harness.part(harness.weights, name));
}

}  // namespace

TEST_CASE("bins rise within their edges, are level outside, and are centred") {
  const ColumnBins first = {{0, 0, 2, 0.5}, {0, 2, 3, 0.25}};
  const ColumnBins second = {{1, 0, 1, 0}};
  ModelHarness harness = harness_on({"numeric", {2}, {first, second}},
                                    R"({name = "b", type = "bins", dim = 1}, {type = "sum"})",
                                    {-5, 0, 1, 0, 2.5, 0, 9, 0, 9, 1});
  set_stored(harness, "b.weight", {0, 2, 4, 0, 100, 7});  // The 7 pads the second column.
  CHECK(harness.infer() == std::vector<float>{-2, -1, 2, 4, 104});

  set_stored(harness, "b.weight", {1, 0, 0, 0, 0, 0});  // Twice the first number, within ±4.
  CHECK(harness.infer() == std::vector<float>{-8, 2, 5, 8, 8});
}

TEST_CASE("each member has its own factor for a column, and its own dense weights") {
  ModelHarness harness = harness_on({"numeric", {4}}, R"(
      {type = "reshape", shape = [2, 2]}, {name = "m", type = "members", count = 2},
      {name = "d", type = "member_dense", units = 1}, {type = "ensemble"})",
                                    {1, 2, 3, 4});
  set_stored(harness, "m.weight", {1, 10, -1, 2});
  set_stored(harness, "d.weight", {1, 1, 1, 0, 0, 4, 0, 1});
  set_stored(harness, "d.bias", {1, 2});
  CHECK(harness.infer() == std::vector<float>{((1 + 2 + 30 + 1) + (-8 + 8 + 2)) / 2.0F});
}

TEST_CASE("tabular takes numbers and categories in any mix, for any task") {
  const std::vector<DenseField> numbers = {{"numeric", {4}}};
  for (const int64_t classes : {0, 2, 5}) {
    for (Schema schema : {schema_of(numbers, 3, classes), schema_of(numbers, 0, classes),
                          schema_of({}, 1, classes)}) {
      if (schema.ids.size() > 1) schema.ids[0].embedding_dim = 3;
      ModelHarness harness(definition_of("tabular", "width=8").build(schema),
                           random_minibatch(schema, 5));
      const double before = harness.train();
      for (size_t i = 0; i < harness.weights.size(); ++i)
        harness.weights[i] -= 1e-3F * harness.gradients[i];

      CHECK(harness.train() < before);
      CHECK(std::ssize(harness.infer()) == 5 * schema.output_width());
    }
  }
}

}  // namespace edl::test
