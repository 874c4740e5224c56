// Several tasks in one graph: their losses, their masks, and which layer gives each one's outputs.
#include <doctest/doctest.h>

#include "tests/support/gradient_check.h"
#include "tests/support/mistake.h"

namespace edl::test {
namespace {

constexpr int64_t task_records = 6;

Schema schema_with_tasks() {
  Schema schema = schema_of({{"numeric", {3}}}, 2);
  schema.targets = {{.name = "click",
                     .task = Task::binary,
                     .classes = {"0", "1"},
                     .class_weights = {0.5F, 3},
                     .task_name = "click"},
                    {.name = "kind",
                     .task = Task::multiclass,
                     .classes = {"a", "b", "c"},
                     .task_name = "kind",
                     .weight = 2},
                    {.name = "price", .task_name = "price", .weight = 0.5}};
  return schema;
}

ModelHarness harness_with_tasks(const std::string& def,
                                const Schema& schema = schema_with_tasks()) {
  return {definition_of(def).build(schema), random_minibatch(schema, task_records)};
}

bool is_all_zeros(std::span<const float> values) {
  return std::ranges::count(values, 0.0F) == std::ssize(values);
}

TEST_CASE("every model for tables has the right gradient for masked and weighted tasks") {
  for (const std::string def : {"tabular", "mlp", "wide_deep", "deepfm", "dcn", "mmoe"}) {
    INFO(def);
    ModelHarness harness = harness_with_tasks(def);
    for (const size_t missing : {0, 7, 8, 17}) harness.minibatch.labels[missing] = NAN;
    CHECK(std::isfinite(harness.train()));
    check_differences(harness, harness.rows, harness.row_gradients);
    CHECK(std::ssize(harness.infer()) == 5 * task_records);
  }
}

TEST_CASE(
    "a task with no label in a minibatch gets no gradient, and gives the shared layers none") {
  ModelHarness masked = harness_with_tasks("mmoe");
  std::fill_n(masked.minibatch.labels.begin() + task_records, task_records, NAN);
  masked.train();
  for (const TensorSpec& tensor : masked.model.layout().tensors) {
    CHECK_MESSAGE(is_all_zeros(masked.part(masked.gradients, tensor.name)) ==
                      tensor.name.starts_with("kind."),
                  tensor.name);
  }

  Schema schema = schema_with_tasks();
  schema.targets[1].weight = 0;
  ModelHarness weightless = harness_with_tasks("mmoe", schema);
  weightless.train();
  CHECK(masked.all_gradients() == weightless.all_gradients());
}

TEST_CASE("a task's loss is a mean over its labels, and the job's is a mean over all records") {
  const Schema schema = schema_with_tasks();
  const std::string zeros = R"(layer = [{type = "dense", units = "$outputs", init = "zeros"}])";
  Schema numbers = schema;
  numbers.ids.clear();
  ModelHarness harness(model_of_graph(zeros, numbers), random_minibatch(numbers, 2));
  harness.minibatch.labels = {0, 1, NAN, 2, 3, NAN};
  const Inference inference =
      harness.network->infer(harness.minibatch, {harness.weights, harness.rows});

  CHECK(inference.task_losses[0] == doctest::Approx(std::log(2)));
  CHECK(inference.task_losses[1] == doctest::Approx(std::log(3)));
  CHECK(inference.task_losses[2] == doctest::Approx(9));
  CHECK(inference.loss ==
        doctest::Approx(((3.5 * std::log(2)) + (2 * std::log(3)) + (0.5 * 9)) / 2));
}

TEST_CASE("a task takes the layer that it names, or the one of its own name") {
  const std::string graph = R"(layer = [
    {name = "price", type = "dense", input = "numeric", units = 1, init = "zeros"},
    {name = "kinds", type = "dense", input = "numeric", units = 3, init = "zeros"},
    {name = "click", type = "dense", input = "numeric", units = 1, init = "zeros"}])";
  Schema schema = schema_with_tasks();
  schema.ids.clear();
  schema.targets[1].output = "kinds";
  ModelHarness harness(model_of_graph(graph, schema), random_minibatch(schema, 1));
  harness.part(harness.weights, "price.bias")[0] = 7;
  const std::vector<float> expected = {0.5F, 1.0F / 3, 1.0F / 3, 1.0F / 3, 7};
  CHECK(relative_error(harness.infer(), expected) < 1e-6);

  const auto mistake = [&] { return mistake_in([&] { return model_of_graph(graph, schema); }); };
  schema.targets[1].output = "kinsd";
  CHECK(contains(mistake(), "`task.kind.output` names `kinsd`"));
  schema.targets[1].output = "price";
  CHECK(contains(mistake(), "gives [1], but task `kind` needs [3]"));
  schema.targets[1].output = "";
  schema.targets[0].output = "click";
  CHECK(contains(mistake(), "`task.kind.output` is needed"));
}

TEST_CASE("joint_logit multiplies two probabilities, however small they are") {
  const Schema schema = schema_of({{"numeric", {2}}}, 0, 2);
  const std::string graph = R"(layer = [
    {name = "a", type = "slice", input = "numeric", end = 1},
    {name = "b", type = "slice", input = "numeric", start = 1},
    {type = "joint_logit", input = ["a", "b"]}])";
  ModelHarness harness(model_of_graph(graph, schema), random_minibatch(schema, 2));
  harness.minibatch.dense[0].values = {0, 0, -20, -30};
  const std::vector<float> probabilities = harness.infer();
  CHECK(probabilities[0] == doctest::Approx(0.25));
  CHECK(std::log(probabilities[1]) == doctest::Approx(-50));
}

}  // namespace
}  // namespace edl::test
