// The model of configs/models/mnist.toml, written in C++. The name and the aliases are those of
// the subclassed Keras model in ElasticDL's zoo.
#include "core/zoo/built_in.h"

namespace edl {
namespace {

Value build_mnist(Builder& model, const Settings& params) {
  // `then(type, settings)` feeds a value to a new layer of that type.
  Value x = relu(model.image().then("conv", {{"filters", 32}, {"size", 3}}));
  x = relu(x.then("conv", {{"filters", 64}, {"size", 3}}));
  x = x.then("batch_norm").then("max_pool", {{"size", 2}});
  x = dropout(x, params.real("dropout"));
  return dense(flatten(x), model.outputs());  // As many units as the job's label needs.
}

}  // namespace

ModelType mnist_subclass_model() {
  return {
      .name = "mnist_subclass",
      .aliases = {"mnist.mnist_subclass.CustomModel", "mnist_subclass.mnist_subclass.CustomModel"},
      .description = "The same as mnist, written in C++.",
      .params = {{.name = "dropout",
                  .value = 0.25,
                  .help = "The share of values dropped before the last layer.",
                  .at_least = 0,
                  .below = 1}},
      // What the model needs of its data.
      .data = [](const Settings&) { return Settings{{"image", Shape{28, 28, 1}}}; },
      .build = build_mnist,
      .optimizer = {{"name", "sgd"}, {"learning_rate", 0.01}, {"momentum", 0.9}}};
}

}  // namespace edl
