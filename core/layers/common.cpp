#include "core/layers/common.h"

#include <charconv>
#include <cmath>

#include <fmt/core.h>

#include "core/base/text.h"

namespace edl {
namespace {

constexpr double max_layer_size = 1 << 24;

Initializer initializer_named(const std::string& name, const Shape& shape) {
  const auto fan_in = static_cast<float>(element_count(shape)) / static_cast<float>(shape[0]);
  const auto fan_out = static_cast<float>(element_count(shape)) / static_cast<float>(shape[1]);
  if (name == "zeros") return {};
  if (name == "he_normal") return {Initializer::Kind::normal, std::sqrt(2 / fan_in)};
  return {Initializer::Kind::uniform, std::sqrt(6 / (fan_in + fan_out))};
}

int64_t padding_of(const NodeSetup& setup, int64_t size) {
  const std::string& text = setup.settings().text("padding");
  if (text == "valid") return 0;
  if (text == "same") {
    if (size % 2 == 0) setup.fail(R"(needs an odd `size` for `padding = "same"`)", "give a number");
    return size / 2;
  }
  int64_t padding = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, padding).ptr != end || padding < 0 || padding >= size) {
    setup.fail("cannot take the padding " + backticked(text),
               fmt::format(R"(use "same", "valid" or a number from 0 to {})", size - 1));
  }
  return padding;
}

}  // namespace

Param size_setting(std::string name, std::string help) {
  return {.name = std::move(name),
          .value = 1,
          .help = std::move(help),
          .at_least = 1,
          .at_most = max_layer_size,
          .required = true};
}

Param activation_setting() {
  return {.name = "activation",
          .value = "none",
          .help = "A layer to apply to the output.",
          .choices = {"none", "relu", "sigmoid", "tanh", "gelu", "softmax"}};
}

Param epsilon_setting() {
  return {.name = "eps", .value = 1e-5, .help = "Added to the variance.", .at_least = 1e-30};
}

std::vector<Param> with_affine_settings(std::vector<Param> own) {
  own.push_back({"bias", true, "Whether a bias is added."});
  own.push_back({.name = "init",
                 .value = "glorot_uniform",
                 .help = "How the first weights are drawn.",
                 .choices = {"glorot_uniform", "he_normal", "zeros"}});
  own.push_back(activation_setting());
  return own;
}

void add_affine_weights(NodeSetup& setup, const Shape& shape) {
  setup.check_size(shape, "weight");
  setup.add_tensor(
      {.name = "weight",
       .shape = shape,
       .initializer = initializer_named(setup.settings().text("init"), shape),
       .stored_axes = shape,
       .memory_order = shape.size() == 2 ? std::vector{1, 0} : std::vector{2, 3, 1, 0}});
  if (setup.settings().flag("bias")) setup.add_weight("bias", {shape[0]}, {});
}

Affine affine_of(const LayerWork& work, int64_t outputs) {
  const ConstFloats weights = work.weights[0];
  return {.weights = {weights.data(), std::ssize(weights) / outputs, outputs},
          .bias = work.weights.size() > 1 ? work.weights[1] : ConstFloats(),
          .relu = work.relu};
}

AffineGradients affine_gradients_of(const LayerWork& work) {
  return {.output = work.output_gradient,
          .input = work.input_gradients.back(),
          .weights = work.weight_gradients[0],
          .bias = work.weights.size() > 1 ? work.weight_gradients[1] : Floats()};
}

Param stride_setting(int64_t usual) {
  return {"stride", usual, "Pixels from one window to the next.", 1, max_layer_size};
}

Param padding_setting() {
  return {"padding", "valid", R"("same", "valid", or the pixels added on every side.)"};
}

std::vector<Param> pool_settings() {
  return {{"size", 2, "The window's side.", 1, 4096}, stride_setting(0), padding_setting()};
}

const Shape& image_input(const NodeSetup& setup) {
  return setup.input_of_rank(3, "an image of [height, width, channels]",
                             "feed it `image`, or the output of a `conv` or `reshape` layer");
}

Window window_of(const NodeSetup& setup) {
  const Shape& image = image_input(setup);
  const int64_t size = setup.settings().integer("size");
  const int64_t stride = setup.settings().integer("stride");
  const int64_t padding = padding_of(setup, size);
  if (size > std::min(image[0], image[1]) + (2 * padding)) {
    setup.fail(fmt::format("has a window of {0}×{0}, which is larger than its image", size),
               "use larger images (`data.image.size`), or a model with fewer stages");
  }
  return {image[0], image[1], image[2], size, stride == 0 ? size : stride, padding};
}

Window pool_window_of(NodeSetup& setup) {
  const Window window = window_of(setup);
  setup.set_output({window.output_height(), window.output_width(), window.channels});
  return window;
}

}  // namespace edl
