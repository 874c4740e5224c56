// The model of configs/models/cifar10.toml, written in C++. Its name and aliases come from the
// model zoo of ElasticDL, where it is a subclassed Keras model.
#include "core/zoo/built_in.h"

namespace edl {
namespace {

// x: [h, w, channels] -> [h / 2, w / 2, width]
Value cifar_stage(Value x, int64_t width, double dropout_rate) {
  for (int repeat = 0; repeat < 2; ++repeat) {
    x = x.then("conv", {{"filters", width}, {"size", 3}, {"padding", "same"}});
    x = relu(x.then("batch_norm", {{"eps", 1e-6}}));
  }
  return dropout(x.then("max_pool", {{"size", 2}}), dropout_rate);
}

Value build_cifar10(Builder& model, const Settings& /*params*/) {
  Value x = cifar_stage(model.image(), 32, 0.2);
  x = cifar_stage(x, 64, 0.3);
  x = cifar_stage(x, 128, 0.4);
  return dense(flatten(x), model.outputs());  // As many outputs as the job's labels need.
}

}  // namespace

// `data` gives the image shape that the model takes. A job may override the default `optimizer`.
ModelType cifar10_subclass_model() {
  return {.name = "cifar10_subclass",
          .aliases = {"cifar10.cifar10_subclass.CustomModel",
                      "cifar10_subclass.cifar10_subclass.CustomModel"},
          .description = "The same as cifar10, written in C++.",
          .data = [](const Settings&) { return Settings{{"image", Shape{32, 32, 3}}}; },
          .build = build_cifar10,
          .optimizer = {{"name", "adam"}, {"learning_rate", 0.001}}};
}

}  // namespace edl
