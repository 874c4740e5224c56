#include <doctest/doctest.h>

#include "tests/support/mistake.h"
#include "tests/support/model_harness.h"
#include "tests/support/scratch_folder.h"

namespace edl::test {
namespace {

/// The error for a file `net.toml` on data with 4 numbers and 3 classes.
std::string graph_mistake(const std::string& text) {
  ScratchFolder zoo;
  zoo.write("net.toml", text);
  return mistake_in([&] {
    (void)ModelDefinition::find({.def = "net", .zoo = zoo.path()})
        .build(schema_of({{"numeric", {4}}}));
  });
}

/// A graph file with one layer per line, starting on line 2.
std::string layer_lines(const std::vector<std::string>& layers) {
  std::string text = "layer = [\n";
  for (const std::string& layer : layers) text += "{" + layer + "},\n";
  return text + "]\n";
}

TEST_CASE("params reach a graph's layers and optimizer, and its source replaces its file") {
  ModelOptions options{
      .def = "two_branches", .params = config::Node::of_string("width=5"), .zoo = "examples/graph"};
  const ModelDefinition found = ModelDefinition::find(options);
  options.zoo = "a folder that is gone";
  const ModelDefinition stored = ModelDefinition::find(options, found.source());
  const Schema schema = schema_of({{"numeric", {3}}}, 2, 2);

  CHECK(found.needs().takes_ids);
  CHECK(found.default_metrics() == std::vector<std::string>{"auc", "accuracy"});
  CHECK(found.params().find("dropout")->real == 0.1);
  CHECK(found.build(schema).layout().trainable_parameters() ==
        (3 * 5 + 5) + (8 * 5 + 5) + (10 + 1));
  CHECK(stored.build(schema).summary() == found.build(schema).summary());
  CHECK(stored.source() == found.source());

  const std::string tuned = layer_lines({R"(type = "dense", units = 1)"}) +
                            "[params]\nrate = 0.5\n[optimizer]\nlearning_rate = \"$rate\"";
  CHECK(ModelDefinition::find({.def = "tuned"}, tuned)
            .default_optimizer()
            .find("learning_rate")
            ->real == 0.5);
}

TEST_CASE("layers may be written in any order, and shared ones have one set of weights") {
  const std::string graph =
      "output = \"head\"\n" +
      layer_lines({R"(name = "head", type = "dense", units = 3, input = "again")",
                   R"(name = "again", share = "tower", input = "tower")",
                   R"(name = "tower", type = "dense", units = 4, input = "numeric")"});
  const Model model = model_of_graph(graph, schema_of({{"numeric", {4}}}));

  CHECK(model.layout().trainable_parameters() == (4 * 4 + 4) + (4 * 3 + 3));
  CHECK(contains(model.summary(), "shared"));
}

TEST_CASE("a cycle is reported at its line with its layers") {
  const std::string text = graph_mistake(layer_lines(
      {R"(name = "start", type = "relu")", R"(name = "a", type = "add", input = ["start", "c"])",
       R"(name = "b", type = "relu")", R"(name = "c", type = "relu")"}));

  CHECK(contains(text, "the graph has a cycle: `a` -> `b` -> `c` -> `a`"));
  CHECK(contains(text, "net.toml:3:"));
}

TEST_CASE("mismatched shapes are reported at their line with their sources") {
  const std::string text = graph_mistake(layer_lines(
      {R"(name = "a", type = "dense", units = 8)", R"(type = "add", input = ["a", "numeric"])"}));

  CHECK(contains(text, "needs inputs of one shape; it gets [8] from `a` and [4] from `numeric`"));
  CHECK(contains(text, "net.toml:3:"));
}

TEST_CASE("windows, masks and attention that do not fit are refused") {
  const std::string image = R"(type = "reshape", shape = [2, 2, 1])";
  const std::vector<std::pair<std::vector<std::string>, std::string>> mistakes = {
      {{image, R"(type = "max_pool", dilation = 3, stride = 1, padding = 1)"}, "only padding"},
      {{image, R"(type = "conv", filters = 1, size = 5, dilation = 4096, padding = "same")"},
       "far larger than its image"},
      {{image, R"(type = "conv", filters = 2, size = 1, groups = 2)"}, "into 2 groups"},
      {{image, R"(type = "conv", filters = 2, size = [1, 1, 1])"}, "[height, width] as its `size`"},
      {{image, R"(type = "transpose", order = [0, 0, 1])"}, "in the order [0, 0, 1]"},
      {{image, R"(type = "slice", start = 2)"}, "empty output"},
      {{image, R"(type = "apply_mask", input = ["reshape_1", "numeric"])"}, "a mask of [n]"},
      {{R"(type = "reshape", shape = [1, 4])", R"(type = "attention", heads = 3)"},
       "among 3 heads"},
      {{R"(type = "broadcast", shape = [2, 4])",
        R"(type = "attention", input = ["numeric", "broadcast_1"], causal = true)"},
       "a query for each key"},
  };
  for (const auto& [layers, complaint] : mistakes) {
    const std::string text = graph_mistake(layer_lines(layers));
    CHECK_MESSAGE(contains(text, complaint), text);
  }
}

TEST_CASE("a layer that shares weights shares its activation's too") {
  const Model model =
      model_of_graph(layer_lines({R"(name = "a", type = "dense", units = 3, activation = "prelu")",
                                  R"(share = "a")"}),
                     schema_of({{"numeric", {3}}}));

  CHECK(model.layout().trainable_parameters() == 9 + 3 + 1);
}

TEST_CASE("each mistake in a graph is named at its line") {
  const std::string head = R"(type = "dense", units = 3)";
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {R"(type = "dens")", "did you mean `dense`?"},
      {R"(type = "dense", unit = 3)", "did you mean `units`?"},
      {R"(type = "dense", units = 0)", "units"},
      {R"(type = "dense", units = "many")", "units"},
      {R"(type = "dense", units = "$width")", "unknown param `width`"},
      {R"(units = 3)", "`layer.type` is required"},
      {R"(type = "relu", input = "dense_9")", "no layer is named `dense_9`"},
      {R"(type = "relu", input = ["numeric", "numeric"])", "takes 1 input, but has 2"},
      {R"(type = "add")", "takes 2 or more inputs, but has 1"},
      {R"(type = "relu", name = "dense_1")", "two layers are named `dense_1`"},
      {R"(type = "relu", name = "image")", "names the data"},
      {R"(type = "relu", name = "a b")", "cannot name a layer"},
      {R"(type = "conv", filters = 2)", "needs an image of [height, width, channels]; it gets [3]"},
      {R"(type = "reshape", shape = [2, -1])", "cannot turn its input into [2, -1]"},
      {R"(type = "reshape", shape = [0, -1])", "empty output"},
      {R"(type = "reshape", shape = [4294967296, 4294967296])", "too large"},
      {R"(type = "concatenate", axis = 1, input = ["numeric", "dense_1"])", "has no axis 1"},
      {R"(type = "embedding", dim = 2, fields = ["city"])", "no such column of ids"},
      {R"(type = "dropout", rate = 1)", "rate"},
      {R"(share = "dense_1")",
       "needs `dense_1.weight` to be [3, 3], but it is shared and already [3, 4]"},
      {R"(share = "dense_1", type = "conv")", "cannot share the weights of `dense_1`"},
      {R"(type = "dense", units = 2)", "gives [2], but a label with 3 classes needs [3]"},
      {R"(type = "softmax")", "must give logits"},
  };
  for (const auto& [layer, complaint] : mistakes) {
    const std::string text = graph_mistake(layer_lines({head, layer}));
    CHECK_MESSAGE(contains(text, complaint), text);
    CHECK_MESSAGE(contains(text, "net.toml:3:"), text);
  }
  CHECK(contains(graph_mistake(layer_lines({head, head + R"(, input = "numeric")"})),
                 "`dense_1` does not lead to the output"));
}

TEST_CASE("a mistake outside the layers is named too") {
  const std::string layers = layer_lines({R"(type = "dense", units = 3)"});
  CHECK(contains(graph_mistake(""), "`layer` is required"));
  CHECK(contains(graph_mistake("[layer]\ntype = \"relu\""), "in double brackets"));
  CHECK(contains(graph_mistake("layer = [1]"), "must be a table"));
  CHECK(contains(graph_mistake("params = 1\n" + layers), "`params` must be a table"));
  CHECK(contains(graph_mistake("output = 1\n" + layers), "no layer is named `1`"));
  CHECK(contains(graph_mistake("loss = \"huber\"\n" + layers), "`softmax_cross_entropy`"));
  CHECK(contains(graph_mistake(layers + "[params]\nn = {default = 0, at_least = 1}"), "params.n"));
  CHECK(contains(graph_mistake(layers + "[data]\nimage = [28, 28]"), "height, width, channels"));
  CHECK(contains(graph_mistake(layers + "[data]\nid_count = 3"), "`id_limit`"));
}

TEST_CASE("a job file in the zoo is not taken for the model of its name") {
  ScratchFolder zoo;
  zoo.write("mnist.toml", "[model]\ndef = \"mnist\"\n");

  CHECK(ModelDefinition::find({.def = "mnist", .zoo = zoo.path()}).needs().image_shape ==
        Shape{28, 28, 1});
}

}  // namespace
}  // namespace edl::test
