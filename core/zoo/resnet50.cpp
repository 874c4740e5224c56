// ResNet-50 v1.5, with torchvision's padding and tensor names, so that published weights load.
#include <array>
#include <string>

#include "core/zoo/built_in.h"

namespace edl {
namespace {

struct ConvNorm {
  std::string conv;  // `conv` and `norm` are the two layers' names.
  std::string norm;
  int64_t filters = 0;
  int64_t size = 1;
  int64_t stride = 1;
};

// A Value is a layer's output. `x.then(kind, settings, name)` adds a layer that reads `x`.
Value conv_norm(const Value& x, const ConvNorm& layers) {
  const Settings settings = {
      {"filters", layers.filters}, {"size", layers.size}, {"stride", layers.stride},
      {"padding", "same"},         {"bias", false},       {"init", "he_normal"}};
  return x.then("conv", settings, layers.conv).then("batch_norm", {}, layers.norm);
}

// x: [h, w, channels] -> [h / stride, w / stride, 4 * width]
Value bottleneck(const std::string& scope, Value x, int64_t width, int64_t stride) {
  Value y = relu(conv_norm(x, {scope + "conv1", scope + "bn1", width}));
  y = relu(conv_norm(y, {scope + "conv2", scope + "bn2", width, 3, stride}));
  y = conv_norm(y, {scope + "conv3", scope + "bn3", 4 * width});
  if (x.shape != y.shape) {
    x = conv_norm(x, {scope + "downsample.0", scope + "downsample.1", 4 * width, 1, stride});
  }
  return relu(y + x);
}

Value build_resnet50(Builder& model, const Settings& params) {
  Value x = relu(conv_norm(model.image(), {"conv1", "bn1", 64, 7, 2}));
  x = x.then("max_pool", {{"size", 3}, {"stride", 2}, {"padding", 1}});
  constexpr std::array blocks = {3, 4, 6, 3};
  int64_t width = 64;
  for (size_t stage = 0; stage < blocks.size(); ++stage, width *= 2) {
    for (int block = 0; block < blocks.at(stage); ++block) {
      const std::string scope = "layer" + std::to_string(stage + 1) + '.' + std::to_string(block);
      x = bottleneck(scope + '.', x, width, stage > 0 && block == 0 ? 2 : 1);
    }
  }
  const int64_t classes = params.integer("num_classes");
  if (classes > 0 && model.outputs() != 1 && model.outputs() != classes) {
    const std::string found = std::to_string(model.outputs());
    model.fail("has num_classes=" + std::to_string(classes) + ", but the data has " + found,
               "set `model.params = \"num_classes=" + found + "\"`");
  }
  x = x.then("global_average_pool");
  return x.then("dense", {{"units", model.outputs()}, {"init", "he_normal"}}, "fc");
}

/// What the model expects of its data.
Settings resnet50_data(const Settings& params) {
  // Setting `published_on` to "imagenet" normalises pixels by ImageNet's mean and deviation.
  Settings data = {{"image", Shape{224, 224, 3}}, {"published_on", "imagenet"}};
  if (const int64_t classes = params.integer("num_classes"); classes > 0)
    data.add("classes", classes);
  return data;
}

}  // namespace

ModelType resnet50_model() {
  return {.name = "resnet50",
          // The model's name in ElasticDL.
          .aliases = {"resnet50_subclass.resnet50_subclass.CustomModel"},
          .description = "ResNet-50 v1.5, which loads torchvision's and timm's weights.",
          .params = {{"num_classes", 0, "The number of classes, or 0 for that of the data.",
                      /*at_least=*/0, /*at_most=*/1 << 20},
                     {.name = "dtype",
                      .value = "float32",
                      .help = "The type of the weights.",
                      .choices = {"float32"}}},
          .data = resnet50_data,
          .build = build_resnet50,
          .optimizer = {
              {"name", "sgd"}, {"learning_rate", 0.02}, {"momentum", 0.9}, {"weight_decay", 1e-4}}};
}

}  // namespace edl
