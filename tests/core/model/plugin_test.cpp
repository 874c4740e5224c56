#include <filesystem>

#include <doctest/doctest.h>

#include "tests/support/gradient_check.h"
#include "tests/support/mistake.h"
#include "tests/support/scratch_folder.h"

namespace edl::test {
namespace {

std::string plugin_path(const std::string& name) {
  return EDL_BUILD_FOLDER "/tests/libplugin_" + name + ".so";
}

ModelDefinition with_plugin(const std::string& plugin, const std::string& def = "mlp") {
  return ModelDefinition::find({.def = def, .zoo = plugin_path(plugin)});
}

TEST_CASE("the example plug-in's layer and loss have the right gradients") {
  const Schema schema = schema_of({{"numeric", {4}}}, 2, 2);
  ModelHarness harness(with_plugin("example", "swish_net").build(schema),
                       random_minibatch(schema, 6));

  CHECK(harness.model.loss(0) == "smoothed");
  check_gradients(harness);
}

TEST_CASE("a graph may use a plug-in's layer, also where none of its gradients is needed") {
  const Schema schema = schema_of({{"numeric", {4}}}, 0, 2);
  const ModelOptions options{
      .def = "graph", .zoo = plugin_path("example"), .freeze = {"swish_2.*"}};
  const std::string graph = R"(layer = [{type = "swish", beta = 2}, {type = "swish"}, )"
                            R"({type = "dense", units = 1}])";
  ModelHarness harness(ModelDefinition::find(options, graph).build(schema),
                       random_minibatch(schema, 6));
  harness.train();

  CHECK(harness.stored(harness.weights, "swish_1.beta") == std::vector<float>(4, 2));
  CHECK(harness.stored(harness.gradients, "swish_1.beta")[0] != 0);
  CHECK(harness.stored(harness.gradients, "swish_2.beta") == std::vector<float>(4, 0));
}

TEST_CASE("a plug-in from another build is refused by name, before its entry point runs") {
  const std::string text = mistake_in([] { with_plugin("stale"); });

  CHECK(contains(text, "libplugin_stale.so` was built for another edl: `0.0.1+0123456789ab`"));
  CHECK(contains(text, "find_package(edl)"));
}

TEST_CASE("a file that is not a plug-in, and two plug-ins with one name, are refused") {
  ScratchFolder folder;
  const auto mistake_of = [&](const std::string& zoo) {
    return mistake_in([&] { ModelDefinition::find({.def = "mlp", .zoo = folder.path(zoo)}); });
  };
  folder.write("notes.so", "not a library");
  folder.write("twice/readme.txt", "");
  CHECK(contains(mistake_of("notes.so"), "notes.so` cannot be loaded"));
  CHECK(contains(mistake_of("twice"), "has no graph and no plug-in"));
  CHECK(contains(mistake_of("nowhere"), "does not exist"));

  std::filesystem::copy(plugin_path("example"), folder.path("twice/a.so"));
  std::filesystem::copy(plugin_path("example"), folder.path("twice/b.so"));
  CHECK(contains(mistake_of("twice"), "b.so` adds the layer `swish`, but that name is taken"));
}

TEST_CASE("what goes wrong inside a plug-in is reported with its part") {
  const Schema schema = schema_of({{"numeric", {4}}});
  const ModelDefinition definition = with_plugin("faulty");
  ModelHarness harness(definition.build(schema), random_minibatch(schema, 2));

  CHECK(contains(mistake_in([&] { (void)with_plugin("faulty", "forgetful").build(schema); }),
                 "failed in its model `forgetful`: no setting `undeclared`"));
  CHECK(contains(
      mistake_in([&] {
        const ModelOptions options{.def = "graph", .zoo = plugin_path("faulty")};
        (void)ModelDefinition::find(options, R"(layer = [{type = "picky"}])").build(schema);
      }),
      "layer `picky_1` (picky) needs an image; it gets [4] from `numeric`"));
  CHECK(contains(mistake_in([&] { definition.hooks().transforms.at("lost")(harness.minibatch); }),
                 "did you mean `numeric`?"));

  definition.hooks().transforms.at("relabel")(harness.minibatch);
  CHECK(contains(mistake_in([&] { harness.train(); }), "the label 99 is not the index"));
}

}  // namespace
}  // namespace edl::test
