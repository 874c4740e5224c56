#include <doctest/doctest.h>

#include "core/base/file_system.h"
#include "core/base/finite.h"
#include "tests/support/gradient_check.h"
#include "tests/support/mistake.h"

namespace edl::test {
namespace {

Schema history_schema(int64_t max_length) {
  Schema schema = schema_of({}, 0, 2);
  for (const std::string name : {"item", "shop"}) {
    schema.ids.push_back({.name = name, .table = name});
    schema.ids.push_back({.name = name + 's',
                          .table = name,
                          .combiner = Combiner::none,
                          .layers_share_table = true,
                          .max_length = max_length,
                          .sequence_job_key = "features." + name + "s.combiner"});
  }
  return schema;
}

/// Histories of up to 3 items. Some are empty, and some have gaps.
Minibatch history_minibatch(int64_t records) {
  Minibatch minibatch = random_minibatch(history_schema(3), records);
  for (const size_t field : {1, 3}) std::ranges::replace(minibatch.ids[field].values, 0, gap_id);
  return minibatch;
}

Model every_sequence_layer(int64_t max_length) {
  return model_of_graph(
      make_disk_file_system()->read_text("tests/ecosystem/every_sequence_layer.toml"),
      history_schema(max_length));
}

Model din_of_length(int64_t max_length) {
  return definition_of("din", R"(target=["item","shop"];history=["items","shops"])")
      .build(history_schema(max_length));
}

/// Biases start at zero, which would hide padding that leaks.
void shift_weights(ModelHarness& harness) {
  for (const TensorSpec& tensor : harness.model.layout().tensors) {
    const std::vector<float> noise = random_floats(RandomKey().with(tensor.name), tensor.size());
    for (size_t i = 0; i < noise.size(); ++i) harness.weights[tensor.offset + i] += 0.2F * noise[i];
  }
}

std::pair<std::vector<float>, std::vector<float>> outputs_and_gradients(const Model& model) {
  ModelHarness harness(model, history_minibatch(70));
  shift_weights(harness);
  harness.train();
  return {harness.infer(), harness.all_gradients()};
}

TEST_CASE("padding changes no bit of din's predictions and gradients") {
  CHECK(outputs_and_gradients(din_of_length(3)) == outputs_and_gradients(din_of_length(40)));
}

TEST_CASE("padding changes no layer's result") {
  const auto [outputs, gradients] = outputs_and_gradients(every_sequence_layer(3));
  const auto [padded, padded_gradients] = outputs_and_gradients(every_sequence_layer(11));
  CHECK(relative_error(padded, outputs) < 1e-5);
  CHECK(relative_error(padded_gradients, gradients) < 1e-5);
}

TEST_CASE("gradients through sequences with padding and gaps match numerical differences") {
  ModelHarness harness(every_sequence_layer(4), history_minibatch(40));
  shift_weights(harness);
  check_gradients(harness);
}

TEST_CASE("a minibatch of empty histories gives finite predictions and gradients") {
  Minibatch minibatch = history_minibatch(3);
  for (const size_t field : {1, 3}) minibatch.ids[field] = {.offsets = {0, 0, 0, 0}};
  for (const Model& model : {every_sequence_layer(4), din_of_length(4)}) {
    ModelHarness harness(model, minibatch);
    harness.train();
    CHECK(all_finite(harness.all_gradients()));
    CHECK(all_finite(harness.infer()));
  }
}

TEST_CASE("a sequence's newest item is in its last place, beside that of a shorter parallel list") {
  Schema schema = history_schema(3);
  schema.ids = {schema.ids[1], schema.ids[3]};
  Minibatch minibatch = random_minibatch(schema, 1);
  minibatch.ids = {{.values = {7, 8}, .offsets = {0, 2}}, {.values = {9}, .offsets = {0, 1}}};
  const Model model = model_of_graph(R"(layer = [{name = "past", type = "embedding", dim = 1},
    {type = "pool", combiner = "last"}, {type = "sum"}])",
                                     schema);
  const std::vector<TableSpec>& tables = model.layout().tables;
  const float logit = ModelHarness::row_of(tables[0], 8)[0] + ModelHarness::row_of(tables[1], 9)[0];
  CHECK(ModelHarness(model, minibatch).infer()[0] == doctest::Approx(1 / (1 + std::exp(-logit))));
}

TEST_CASE("a sequence where a vector is needed is refused with the key that made it one") {
  const auto mistake_after = [](const std::string& layers) {
    return mistake_in([&] {
      (void)model_of_graph(R"(layer = [
        {name = "ids", type = "embedding", dim = 2, fields = ["item", "shop"]},
        {name = "vector", type = "flatten"},
        {name = "past", type = "embedding", dim = 2, fields = ["items", "shops"]},)" +
                               layers + ']',
                           history_schema(3));
    });
  };
  for (const std::string layers :
       {R"({type = "flatten"})", R"({type = "relu"}, {type = "batch_norm"})", R"({type = "fm"})",
        R"({type = "concatenate", input = ["vector", "past"]})", R"({type = "sum", axis = 1})",
        R"({type = "target_attention", input = ["past", "past"]})",
        R"({type = "dense", units = "$outputs"})", R"({type = "embedding", dim = 2})",
        R"({type = "embedding", dim = 2, id_dropout = 0.1})"}) {
    CHECK_MESSAGE(contains(mistake_after(layers), "needs a vector, but `features.items.combiner`"),
                  layers);
  }
}

}  // namespace
}  // namespace edl::test
