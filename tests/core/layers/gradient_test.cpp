#include <map>

#include <doctest/doctest.h>

#include "core/graph/losses.h"
#include "core/layers/layers.h"
#include "tests/support/gradient_check.h"

namespace edl::test {
namespace {

/// Trainable layers that precede the layer under test, so that it must compute input gradients.
const std::string vector_stem = R"(
  {name = "a", type = "dense", units = 6, activation = "tanh"},
  {name = "b", type = "dense", units = 6, input = "numeric"},)";
const std::string image_stem = R"(
  {type = "dense", units = 126}, {type = "reshape", shape = [7, 6, 3]},)";
const std::string wide_image_stem = R"(
  {type = "dense", units = 90}, {type = "reshape", shape = [9, 10, 1]},
  {type = "conv", filters = 16, size = 1},)";
const std::string field_stem =
    R"({type = "dense", units = 12}, {type = "reshape", shape = [4, 3]},)";

std::string after_vector(const std::string& layers) {
  return R"({name = "a", type = "dense", units = 6},)" + layers;
}

std::string with_ids(const std::string& layers) {
  return layers + R"(, {name = "ids", type = "flatten"},
                     {type = "concatenate", input = ["ids", "numeric"]})";
}

/// An example for each code path of each layer type.
std::multimap<std::string, std::string> layer_examples() {
  return {
      {"dense", after_vector(R"({type = "dense", units = 4, activation = "relu"})")},
      {"dense", field_stem + R"({type = "dense", units = 2, bias = false})"},
      {"dense", after_vector(R"({name = "twice", type = "dense", units = 6}, {share = "twice"})")},
      {"conv", image_stem + R"({type = "conv", filters = 4, activation = "relu"})"},
      {"conv", image_stem + R"({type = "conv", filters = 2, stride = 2, padding = "same"})"},
      {"conv", image_stem + R"({type = "conv", filters = 2, size = 1, bias = false})"},
      {"conv", image_stem + R"({type = "conv", filters = 2, size = 1, stride = 2})"},
      {"conv", wide_image_stem + R"({type = "conv", filters = 16, padding = "same"})"},
      {"batch_norm", image_stem + R"({type = "batch_norm"})"},
      {"batch_norm", after_vector(R"({type = "batch_norm", activation = "relu"})")},
      {"layer_norm", field_stem + R"({type = "layer_norm"})"},
      {"embedding", with_ids(R"({type = "embedding", dim = 3})")},
      {"embedding", with_ids(R"({type = "embedding", dim = 8, combiner = "mean"})")},
      {"embedding", with_ids(R"({type = "embedding", dim = 1, combiner = "sqrtn", )"
                             R"(one_table = true, padding_id = 0})")},
      {"fm", field_stem + R"({type = "fm"})"},
      {"fm", with_ids(R"({type = "embedding", dim = 16, one_table = true}, {type = "fm"})")},
      {"cross", after_vector(R"({type = "cross"})")},
      {"cross", vector_stem + R"({type = "cross", input = ["a", "b"]})"},
      {"cross", after_vector(R"({type = "cross", input = ["a", "a"]})")},
      {"dot", field_stem + R"({type = "dot"})"},
      {"dot", vector_stem + R"({type = "dot", input = ["a", "b"]})"},
      {"relu", after_vector(R"({name = "b", type = "relu"}, {type = "add", input = ["a", "b"]})")},
      {"sigmoid", after_vector(R"({type = "sigmoid"})")},
      {"tanh", after_vector(R"({type = "tanh"})")},
      {"gelu", after_vector(R"({type = "gelu"})")},
      {"softmax", field_stem + R"({type = "softmax"})"},
      {"dropout", after_vector(R"({type = "dropout", rate = 0.4})")},
      {"add", vector_stem + R"({type = "add", input = ["a", "b", "a"]}, {type = "relu"})"},
      {"multiply", vector_stem + R"({type = "multiply", input = ["a", "b"]})"},
      {"max_pool", image_stem + R"({type = "max_pool"})"},
      {"max_pool", image_stem + R"({type = "max_pool", size = 3, stride = 2, padding = 1})"},
      {"average_pool",
       image_stem + R"({type = "average_pool", size = 3, stride = 2, padding = 1})"},
      {"global_max_pool", image_stem + R"({type = "global_max_pool"})"},
      {"global_average_pool", image_stem + R"({type = "global_average_pool"})"},
      {"sum", field_stem + R"({type = "sum"})"},
      {"flatten", image_stem + R"({type = "flatten"})"},
      {"reshape", image_stem + R"({type = "reshape", shape = [-1, 9]})"},
      {"concatenate", vector_stem + R"({type = "concatenate", input = ["a", "numeric", "b"]})"},
      {"concatenate", field_stem + R"({name = "more", type = "tanh"},
         {type = "concatenate", axis = 0, input = ["reshape_1", "more"]})"},
  };
}

/// [4, 3] as `rows`, and as `padded` with its last vector zeroed. `mask` is the mask of `padded`.
const std::string sequence_stem = R"(
  {type = "dense", units = 12}, {name = "rows", type = "reshape", shape = [4, 3]},
  {name = "first", type = "slice", end = -1}, {name = "last", type = "slice", input = "rows", start = -1},
  {name = "zeros", type = "subtract", input = ["last", "last"]},
  {name = "padded", type = "concatenate", input = ["first", "zeros"], axis = 0},
  {name = "mask", type = "mask"},)";

std::multimap<std::string, std::string> more_examples() {
  return {
      {"attention",
       field_stem + R"({type = "attention", heads = 3, causal = true, dropout = 0.2})"},
      {"attention", sequence_stem + R"({name = "query", type = "sum", input = "rows"},
         {type = "attention", input = ["query", "padded", "mask"], bias = false})"},
      {"target_attention", field_stem + R"({name = "target", type = "sum"},
         {type = "target_attention", input = ["target", "reshape_1"], units = 5})"},
      {"pool", field_stem + R"({type = "pool"})"},
      {"pool", field_stem + R"({type = "pool", combiner = "max"})"},
      {"mask", sequence_stem + R"({type = "matmul", input = ["mask", "rows"]})"},
      {"apply_mask",
       sequence_stem + R"({type = "apply_mask", input = ["rows", "mask"], value = 2.0})"},
      {"softmax", sequence_stem + R"({name = "columns", type = "transpose", input = "rows"},
         {type = "softmax", input = ["columns", "mask"]})"},
      {"matmul",
       field_stem +
           R"({name = "t", type = "transpose"}, {type = "matmul", input = ["reshape_1", "t"]})"},
      {"matmul", vector_stem + R"({type = "matmul", input = ["a", "b"]})"},
      {"transpose", image_stem + R"({type = "transpose", order = [2, 0, 1]})"},
      {"slice", image_stem + R"({type = "slice", axis = 1, start = 1, step = 2})"},
      {"repeat",
       after_vector(R"({type = "repeat", count = 2}, {type = "member_dense", units = 3})")},
      {"joint_logit", vector_stem + R"({type = "joint_logit", input = ["a", "b"]})"},
      {"broadcast", after_vector(R"({type = "broadcast", shape = [2, 6]})")},
      {"subtract",
       field_stem +
           R"({name = "total", type = "sum"}, {type = "subtract", input = ["total", "reshape_1"]})"},
      {"bias", field_stem + R"({type = "bias"})"},
      {"normalize", field_stem + R"({type = "normalize", temperature = 0.5})"},
      {"embedding", with_ids(R"({type = "embedding", dim = 3, id_dropout = 0.4})")},
      {"silu", after_vector(R"({type = "silu"})")},
      {"prelu", field_stem + R"({type = "prelu", per_channel = true})"},
      {"bins", after_vector(R"({type = "bins", dim = 2})")},
      {"members", field_stem + R"({type = "members", count = 2})"},
      {"member_dense", field_stem + R"({type = "member_dense", units = 2})"},
      {"ensemble", field_stem + R"({type = "ensemble"})"},
      {"conv",
       image_stem +
           R"({type = "conv", filters = 6, groups = 3, size = [3, 1], dilation = [2, 1], padding = "same"})"},
      {"max_pool", image_stem + R"({type = "max_pool", size = [1, 2]})"},
  };
}

void check_example(const std::string& layers) {
  INFO(layers);
  const bool has_ids = layers.find("embedding") != std::string::npos;
  const Schema schema = schema_of({{"numeric", {5}}}, has_ids ? 3 : 0);
  const std::string head = layers.ends_with(R"("ensemble"})")
                               ? "]"
                               : R"(, {type = "flatten"}, {type = "dense", units = "$outputs"}])";
  ModelHarness harness(model_of_graph("layer = [" + layers + head, schema),
                       random_minibatch(schema, 7));
  harness.minibatch.weights = {1, 2, 0, 1, 0.5, 1, 3};
  for (const TensorSpec& tensor : harness.model.layout().tensors) {
    const std::vector<float> noise = random_floats(RandomKey().with(tensor.name), tensor.size());
    for (size_t i = 0; i < noise.size(); ++i) harness.weights[tensor.offset + i] += 0.1F * noise[i];
  }

  check_gradients(harness);
}

TEST_CASE("every layer's gradients match numerical differences") {
  std::multimap<std::string, std::string> examples = layer_examples();
  examples.merge(more_examples());
  for (const LayerKind& kind : built_in_layers()) {
    CHECK_MESSAGE(examples.contains(kind.name), "no example of ", kind.name);
    const auto [first, last] = examples.equal_range(kind.name);
    for (auto example = first; example != last; ++example) check_example(example->second);
  }
}

TEST_CASE("every loss's gradient matches numerical differences") {
  for (const LossKind& kind : built_in_losses()) {
    INFO(kind.name);
    const std::map<Task, int64_t> classes = {{Task::binary, 2}, {Task::multiclass, 3}};
    const Schema schema = schema_of({{"numeric", {2}}}, 0,
                                    kind.task == Task::regression ? 0 : classes.at(*kind.task));
    for (const float first : {-30.0F, -1.5F, 0.3F, 1.4F, 4.0F}) {
      ModelHarness harness(
          ModelDefinition::find({.def = "linear", .loss = kind.name}).build(schema),
          random_minibatch(schema, 3));
      harness.part(harness.weights, "dense_1.bias")[0] = first;
      check_gradients(harness);
    }
  }
}

}  // namespace
}  // namespace edl::test
