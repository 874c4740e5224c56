#include <doctest/doctest.h>

#include "core/model/needs.h"
#include "tests/support/mistake.h"
#include "tests/support/model_harness.h"

namespace edl::test {
namespace {

Model usual_model(const std::string& def, const std::string& params = "") {
  const ModelDefinition definition = definition_of(def, params);
  return definition.build(example_schema(definition.needs()));
}

int64_t parameters_of(const std::string& def, const std::string& params = "") {
  return usual_model(def, params).layout().trainable_parameters();
}

TEST_CASE("each model has its stated parameters, under all its names") {
  const std::vector<std::pair<std::vector<std::string>, int64_t>> models = {
      {{"linear", "test_module.custom_model", "test_module.test_module.custom_model"}, 2},
      {{"mnist", "mnist.mnist_functional_api.custom_model", "mnist.mnist_subclass.CustomModel",
        "mnist_functional_api.custom_model",
        "mnist_functional_api.mnist_functional_api.custom_model", "mnist_subclass",
        "mnist_subclass.CustomModel", "mnist_subclass.mnist_subclass.CustomModel"},
       111'114},
      {{"cifar10", "cifar10.cifar10_functional_api.custom_model",
        "cifar10.cifar10_subclass.CustomModel", "cifar10_functional_api.custom_model",
        "cifar10_functional_api.cifar10_functional_api.custom_model", "cifar10_subclass",
        "cifar10_subclass.CustomModel", "cifar10_subclass.cifar10_subclass.CustomModel"},
       308'394},
      {{"resnet50", "resnet50_subclass.CustomModel",
        "resnet50_subclass.resnet50_subclass.CustomModel"},
       23'528'522},
      {{"deepfm_functional_api", "deepfm_edl_embedding.deepfm_edl_embedding.custom_model",
        "deepfm_functional_api.custom_model",
        "deepfm_functional_api.deepfm_functional_api.custom_model"},
       390'984}};
  for (const auto& [names, parameters] : models) {
    for (const std::string& name : names) CHECK_MESSAGE(parameters_of(name) == parameters, name);
  }
  CHECK(parameters_of("deepfm_functional_api",
                      "input_dim=5383;embedding_dim=4;input_length=10;fc_unit=4") == 27'084);
  CHECK(parameters_of("resnet50", R"(num_classes=1000;dtype="float32")") == 25'557'032);
}

TEST_CASE("resnet50 has as many classes as the data, unless the job states another number") {
  const Schema three_classes = schema_of({{"image", {32, 32, 3}}});
  CHECK_FALSE(definition_of("resnet50").needs().fixed_class_count);
  CHECK(definition_of("resnet50").build(three_classes).layout().trainable_parameters() ==
        parameters_of("resnet50", "num_classes=3"));
  CHECK(contains(
      mistake_in([&] { (void)definition_of("resnet50", "num_classes=10").build(three_classes); }),
      "num_classes=3"));
}

TEST_CASE("the TOML and C++ versions of a model give the same bits") {
  for (const std::string name : {"mnist", "cifar10"}) {
    const Minibatch minibatch = random_minibatch(example_schema(definition_of(name).needs()), 3);
    ModelHarness graph(usual_model(name), minibatch);
    ModelHarness code(usual_model(name + "_subclass"), minibatch);

    CHECK(graph.train() == code.train());
    CHECK(graph.all_gradients() == code.all_gradients());
    CHECK(config::to_toml(definition_of(name).default_optimizer()) ==
          config::to_toml(definition_of(name + "_subclass").default_optimizer()));
  }
}

TEST_CASE("the models for tables take numbers and categories in any mix, for any task") {
  const std::vector<DenseField> numbers = {{"numeric", {4}}};
  for (const char* name : {"mlp", "wide_deep", "deepfm", "dcn"}) {
    for (const int64_t classes : {0, 2, 5}) {
      for (const Schema& schema : {schema_of(numbers, 3, classes), schema_of(numbers, 0, classes),
                                   schema_of({}, 1, classes)}) {
        ModelHarness harness(definition_of(name, "hidden=[8,4]").build(schema),
                             random_minibatch(schema, 5));
        const double before = harness.train();
        for (size_t i = 0; i < harness.weights.size(); ++i)
          harness.weights[i] -= 1e-3F * harness.gradients[i];

        CHECK_MESSAGE(harness.train() < before, std::string(name), " with ", classes, " classes");
        CHECK(std::ssize(harness.infer()) == 5 * schema.output_width());
      }
    }
  }
}

TEST_CASE("mlp without hidden layers is linear") {
  CHECK(definition_of("mlp", "hidden=[]")
            .build(schema_of({{"numeric", {4}}}, 0, 2))
            .layout()
            .trainable_parameters() == 5);
}

TEST_CASE("an unknown model, param or dtype is named along with the choices") {
  const std::string model = mistake_in([] { definition_of("transformer"); });
  CHECK(contains(model, "unknown model `transformer`"));
  CHECK(contains(model, "`deepfm`"));

  const std::string param = mistake_in([] { definition_of("mlp", "hiden=[3]"); });
  CHECK(contains(param, "model `mlp` has no param `hiden`"));
  CHECK(contains(param, "`hidden`, `embedding_dim`, `dropout`"));

  const std::string dtype = mistake_in([] { definition_of("resnet50", R"(dtype="float16")"); });
  CHECK(contains(dtype, "float16"));
  CHECK(contains(dtype, "float32"));
}

TEST_CASE("a model that does not fit its data says why") {
  const auto mistake_of = [](const std::string& def, const Schema& schema) {
    return mistake_in([&] { (void)definition_of(def).build(schema); });
  };
  CHECK(contains(mistake_of("mnist", schema_of({{"numeric", {4}}})), "it takes images"));
  CHECK(contains(mistake_of("mnist", schema_of({{"image", {4, 4, 1}}})), "larger than its image"));
  CHECK(contains(mistake_of("mnist", schema_of({{"image", {28, 28, 1}}}, 1)),
                 "no embedding for `c0`"));
  CHECK(contains(mistake_of("deepfm_functional_api", schema_of({}, 10)), "3 classes needs [3]"));
  CHECK(contains(mistake_of("mlp", schema_of({})), "none of the columns"));
}

}  // namespace
}  // namespace edl::test
